"""Runs a whole job through the engine's entry points, one task after another, in this process."""

import json
import textwrap
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

from msgspec.structs import replace

from mrjobs.engine.result import Result
from mrjobs.engine.task import forget_job, inspect_script, run_task
from mrjobs.errors import JobFailed
from mrjobs.formats.kinds import is_splittable
from mrjobs.protocol.files import DataFile, Stamp
from mrjobs.protocol.results import ResultManifest, ResultPart, Summary
from mrjobs.protocol.spec import Upload
from mrjobs.protocol.work import BUCKETS, Failure, Outcome, Piece, Program, Shape, Source, Work

HEADER = "from mrjobs import Step, agg, job; import numpy as np, polars as pl"


@dataclass
class FolderHost:
    home: Path
    folder: Path
    node: str = "here"
    fractions: list[float] = field(default_factory=list)

    def open(self, piece: Piece) -> BinaryIO:
        return self.local_path(piece).open("rb")

    def local_path(self, piece: Piece) -> Path:
        return self.home / "data" / piece.file.path

    def source(self, source: Source) -> Path:
        return self.home / "outputs" / source.attempt

    def side(self, name: str, member: str | None = None) -> Path:
        return self.home / "data" / name / (member or "")

    def progress(self, fraction: float) -> None:
        self.fractions.append(fraction)


class Job:
    """A script and its files. `HEADER` shares the script's first line, which is left empty."""

    def __init__(
        self,
        home: Path,
        script: str,
        files: Mapping[str, str | bytes] | str = "x\n",
        *,
        shipped: Mapping[str, str] = {},
        args: Mapping[str, Any] = {},
        **options: Any,
    ) -> None:
        self.home = home / uuid.uuid4().hex[:12]
        self.code = self.home / "code"
        self.outcomes: list[Outcome] = []
        self.hosts: list[FolderHost] = []
        (self.home / "outputs").mkdir(parents=True)
        source = HEADER + "\n" + textwrap.dedent(script).removeprefix("\n")
        code = {"job.py": source, **{name: textwrap.dedent(text) for name, text in shipped.items()}}
        uploads = [Upload.of(name, _put(self.code / name, text)) for name, text in code.items()]
        self.files = []
        for name, content in sorted(
            ({"a.txt": files} if isinstance(files, str) else files).items()
        ):
            size = len(_put(self.home / "data" / name, content))
            self.files.append(DataFile(name, size, {"here": Stamp(size)}, holders=("here",)))
        self.program = Program(
            job=self.home.name,
            script=uploads[0],
            files=tuple(uploads[1:]),
            args=json.dumps(args),
            **options,
        )

    def host(self) -> FolderHost:
        folder = self.home / f"attempt-{len(self.hosts)}"
        folder.mkdir()
        self.hosts.append(FolderHost(self.home, folder))
        return self.hosts[-1]

    def inspect(self) -> Shape | Failure:
        return inspect_script(self.program, self.code, self.host())

    def work(self, stage: int = 0, index: int = 0, final: bool = False, **more: Any) -> Work:
        attempt = str(uuid.uuid4())
        return Work(
            attempt=attempt, program=self.program, stage=stage, index=index, final=final, **more
        )

    def pieces(self, split_size: int | None = None, form: Any = "map_line") -> list[Piece]:
        pieces: list[Piece] = []
        for file in self.files:
            splits = split_size and file.size and is_splittable(file.path, self.program.read, form)
            starts = range(0, file.size, split_size or 1) if splits else [0]
            name = file.path.split("/")[0] if self.program.input_names else ""
            for start, end in pairwise([*starts, file.size]):
                pieces.append(Piece(file, name, start, end, len(pieces)))
        return pieces

    def attempt(self, work: Work) -> Outcome:
        host = self.host()
        outcome = run_task(work, self.code, host)
        if (host.folder / "output").exists() and not outcome.failure:
            (host.folder / "output").rename(self.home / "outputs" / work.attempt)
        return outcome

    def run(self, *, split_size: int | None = None, reducers: int = 1, packs: int = 1) -> Result:
        """Whole files are dealt to `packs` tasks in turn, so that their ranks interleave."""
        shape = self.inspect()
        if isinstance(shape, Failure):
            raise JobFailed(str(shape), shape)
        done: list[tuple[Work, Outcome]] = []
        try:
            for number, stage in enumerate(shape.stages):
                sources = tuple(Source(work.attempt, "here", _ranks(work)) for work, _ in done)
                if stage.form:
                    tasks = [
                        {"pieces": p} for p in _packs(self.pieces(split_size, stage.form), packs)
                    ]
                else:
                    cuts = [BUCKETS * n // reducers for n in range(reducers + 1)]
                    tasks = [{"buckets": buckets} for buckets in pairwise(cuts)]
                final = number == len(shape.stages) - 1
                done = self._stage(
                    [self.work(number, n, final, sources=sources, **t) for n, t in enumerate(tasks)]
                )
        finally:
            forget_job(self.program.job)
        rows = 0 if self.program.output else 1
        parts = tuple(ResultPart(w.attempt, o.records_out * rows, _ranks(w)) for w, o in done)
        manifest = ResultManifest(parts=parts, order=shape.order, key_names=shape.key_names)
        return Result(self.home / "outputs", manifest, Summary())

    def failure(self, **options: Any) -> Failure:
        try:
            self.run(**options)
        except JobFailed as error:
            assert error.failure is not None
            return error.failure
        raise AssertionError("the job succeeded")

    def counters(self) -> dict[str, float]:
        totals: dict[str, float] = {}
        for outcome in self.outcomes:
            for name, count in outcome.counters.items():
                totals[name] = totals.get(name, 0) + count
        return totals

    def _stage(self, works: Sequence[Work]) -> list[tuple[Work, Outcome]]:
        done: list[tuple[Work, Outcome]] = []
        for work in works:
            outcome = self.attempt(work)
            if work.pieces and work.pieces[0].start:
                before = done[-1][1].span
                assert before is not None and outcome.span is not None
                if outcome.span.start != before.end:
                    exact = replace(work.pieces[0], start=before.end, exact=True)
                    outcome = self.attempt(replace(work, pieces=(exact,)))
            self.outcomes.append(outcome)
            if outcome.failure:
                raise JobFailed(str(outcome.failure), outcome.failure)
            done.append((work, outcome))
        return done


def typed(value: Any) -> Any:
    """A form of `value` that is equal to another's only if every type inside is the same too."""
    if isinstance(value, dict):
        return type(value).__name__, [(typed(k), typed(v)) for k, v in value.items()]
    if isinstance(value, list | tuple):
        return type(value).__name__, [typed(item) for item in value]
    if isinstance(value, set | frozenset):
        return type(value).__name__, sorted(map(repr, value))
    return repr(value)


def _put(path: Path, content: str | bytes) -> bytes:
    data = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return data


def _ranks(work: Work) -> tuple[int, ...]:
    return tuple(piece.rank for piece in work.pieces) or (work.index,)


def _packs(pieces: list[Piece], count: int) -> list[tuple[Piece, ...]]:
    whole = [piece for piece in pieces if piece.end - piece.start == piece.file.size]
    splits = [(piece,) for piece in pieces if piece.end - piece.start < piece.file.size]
    return splits + [tuple(whole[n::count]) for n in range(min(count, len(whole)))]
