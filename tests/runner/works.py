"""Programs and work made by hand, for tests that have no scheduler."""

import json
import secrets
import textwrap
import uuid
from pathlib import Path

from mrjobs.engine.result import Result
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.results import ResultManifest, ResultPart, Summary
from mrjobs.protocol.spec import Upload
from mrjobs.protocol.work import Piece, Program, Work

UPLOADS: dict[str, bytes] = {}

COPY_LINES = """
    def map_line(line, emit):
        emit(line, 1)
    reducer = None
"""
COUNT_WORDS = """
    from mrjobs import agg
    def map_line(line, emit):
        for word in line.split():
            emit(word, 1)
    reducer = agg.sum
"""


def upload(name: str, content: bytes) -> Upload:
    made = Upload.of(name, content)
    UPLOADS[made.digest] = content
    return made


def program(script: str, args: dict | None = None, **fields) -> Program:
    fields.setdefault("job", secrets.token_hex(6))
    source = upload("job.py", textwrap.dedent(script).encode())
    return Program(script=source, args=json.dumps(args or {}), **fields)


def mapper(body: str, args: dict | None = None, **fields) -> Program:
    """A map-only job whose mapper is `body`."""
    head = "import os, signal, subprocess, sys, time\nfrom mrjobs import job\nreducer = None\n"
    indented = textwrap.indent(textwrap.dedent(body), "    ")
    return program(f"{head}def mapper(files, emit):\n{indented}", args, **fields)


def whole(file: DataFile, rank: int = 0) -> Piece:
    return Piece(file, "", 0, file.size, rank)


def work(of: Program, *files: DataFile, **fields) -> Work:
    pieces = tuple(whole(file, rank) for rank, file in enumerate(files))
    defaults = {"stage": 0, "index": 0, "final": True, "pieces": pieces}
    return Work(attempt=str(uuid.uuid4()), program=of, **defaults | fields)


def pairs_in(folder: Path, done: Work, rows: int) -> list[tuple]:
    part = ResultPart(done.attempt, rows, tuple(piece.rank for piece in done.pieces) or (0,))
    manifest = ResultManifest(parts=(part,), order="input" if done.pieces else "key")
    return list(Result(folder, manifest, Summary()))
