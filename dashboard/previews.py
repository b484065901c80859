"""The start of a file in the namespace, fetched from a node that holds it."""

import codecs
import io
import re
from dataclasses import dataclass, field
from typing import Any, BinaryIO, cast

from mrjobs.errors import InputError
from mrjobs.formats.kinds import compression_of, format_of
from mrjobs.formats.reader import SplitReader
from mrjobs.formats.streams import ListedFile, decompress
from mrjobs.jobs import inquiry
from mrjobs.limits import KB, MB
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Piece
from mrjobs.text import printable
from mrjobs.wording import counted

_TEXT_BYTES = 64 * KB
_FETCHED_BYTES = 32 * MB
_ROWS = 50
_COLUMNS = 50
_WIDTH = 500
_FIRST_ROW_GROUP = len(b"PAR1")


@dataclass(frozen=True)
class Preview:
    """Lines of text, or a table's rows under its columns' names and types, or neither."""

    lines: list[str] = field(default_factory=list)
    columns: list[tuple[str, str]] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    note: str = ""


def preview(file: DataFile) -> Preview:
    """Raises InputError for a damaged file, and Unreachable if no holder answers."""
    if not file.size:
        return Preview(note="The file is empty.")
    remote = cast(BinaryIO, _RemoteFile(file))
    if format_of(file.path, ReadOptions()) == "parquet":
        return _table(remote, file)
    if compression := compression_of(file.path):
        start = next(decompress(ListedFile(remote, file.path, file.size), compression), b"")
    else:
        start = remote.read(_TEXT_BYTES + 1)
    return _text(start[:_TEXT_BYTES], whole=len(start) <= _TEXT_BYTES)


def as_pattern(path: str) -> str:
    """A pattern for this path, however odd. Nothing quotes a brace, so `?` stands in."""
    return re.sub(r"[{}\r\n]|^\s|\s$", "?", re.sub(r"[*?\[]", r"[\g<0>]", path))


def _text(start: bytes, whole: bool) -> Preview:
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if b"\0" in start and not wide:
        return Preview(note="This is not text. A `mapper(files, emit)` can read any format.")
    text = start.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    lines = re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r"))
    shown = [_cell(line) for line in lines[:_ROWS]]
    more = len(lines) > _ROWS or not whole
    return Preview(shown, note=f"The first {counted(len(shown), 'line')}." if more else "")


def _table(remote: BinaryIO, file: DataFile) -> Preview:
    piece = Piece(file, "", 0, _FIRST_ROW_GROUP + 1, 0)
    batch = next(SplitReader(remote, piece, ReadOptions(), None).frames(), None)
    if batch is None:
        return Preview(note="There are no rows to show.")
    frame = batch.data[:_ROWS, :_COLUMNS]
    return Preview(
        columns=[(_cell(name), _cell(kind)) for name, kind in frame.schema.items()],
        rows=[[_cell(value) for value in row] for row in frame.rows()],
        note=f"The first {counted(frame.height, 'row')}, with {frame.width:,} of "
        f"{counted(batch.data.width, 'column')}.",
    )


def _cell(value: Any) -> str:
    text = "" if value is None else str(value)
    return printable(text[:_WIDTH]) + ("…" if len(text) > _WIDTH else "")


class _RemoteFile(io.RawIOBase):
    def __init__(self, file: DataFile) -> None:
        self._file = file
        self._position = self._fetched = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = max(self._file.size - self._position, 0)
        size = left if size < 0 else min(size, left)
        self._fetched += size
        if self._fetched > _FETCHED_BYTES:
            problem = f"a preview reads at most {_FETCHED_BYTES // MB} MB, and this one needs more"
            raise InputError(problem, path=self._file.path)
        data = inquiry.read_file(self._file, self._position, size) if size else b""
        self._position += len(data)
        return data
