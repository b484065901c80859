"""A finished job's result."""

import os
import struct
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, cast, get_args

import msgspec
import polars as pl
from msgspec import Struct

from mrjobs.engine import columns, keycolumns
from mrjobs.engine.frames import KEY, VALUE
from mrjobs.engine.parts import Parts
from mrjobs.engine.tables import export, ranking, text
from mrjobs.engine.tables.layout import Layout
from mrjobs.errors import MrjobsError, UsageError
from mrjobs.limits import MB
from mrjobs.protocol.results import ResultManifest, Summary
from mrjobs.protocol.spec import TableFormat

_PACK_MAGIC = b"mrjobs result\x00\x01"  # The last byte is the format's version.
_PACK_START = struct.Struct(f"<{len(_PACK_MAGIC)}sQ")


class _Packed(Struct, frozen=True):
    manifest: ResultManifest
    summary: Summary
    sizes: list[int]


class Result:
    """The pairs that a job ended with, read from disk as they are used.

    Iterating gives `(key, value)` in key order, or in input order for a map-only job.
    """

    def __init__(
        self, folder: Path, manifest: ResultManifest, summary: Summary, keep: object = None
    ) -> None:
        """Parts are `folder/ATTEMPT`. `keep` is held for as long as the result is."""
        if manifest.version != 1:
            raise MrjobsError(f"this release cannot read a result of version {manifest.version}")
        self.summary = summary
        self._manifest = manifest
        self._stored = [part for part in manifest.parts if part.rows]
        self._folder = folder
        self._keep = keep

    @cached_property
    def _parts(self) -> Parts:
        return Parts([(self._folder / part.attempt, part.ranks) for part in self._stored])

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._parts.about, self._manifest.key_names)

    def __len__(self) -> int:
        return sum(part.rows for part in self._stored)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return self.pairs()

    def __repr__(self) -> str:
        return f"<mrjobs.Result of {len(self):,} rows>"

    def pairs(self, offset: int = 0, limit: int | None = None) -> Iterator[tuple[Any, Any]]:
        for rows in self._parts.ordered(offset, limit):
            yield from _pairs(rows)

    def to_dict(self) -> dict[Any, Any]:
        """Raises, rather than lose a row, if two rows have the same key."""
        return as_dict(self._parts, "to_dict()")

    @property
    def columns(self) -> list[str]:
        """The names of the result's columns as a table."""
        return list(self._layout.names)

    def to_polars(self) -> pl.DataFrame:
        return pl.concat(self._layout.tables(self._parts.ordered()), rechunk=True)

    def page(self, offset: int, limit: int) -> list[tuple[Any, ...]]:
        """Rows of the table, to show. Each cell is None, a bool, a finite number or text."""
        return [
            tuple(map(text.cell, row))
            for rows in self._parts.ordered(offset, limit)
            for row in zip(*map(columns.to_python, self._layout.split(rows)), strict=True)
        ]

    def json_rows(self, offset: int, limit: int) -> list[dict[str, Any]]:
        """Rows as JSON Lines has them."""
        return [
            {"key": text.jsonable(key), "value": text.jsonable(value)}
            for key, value in self.pairs(offset, limit)
        ]

    def top(self, n: int) -> list[tuple[str, int | float]] | None:
        """The `n` keys with the largest finite values, or None unless the values are numbers."""
        return ranking.top(self._parts, n)

    def stream(self, format: TableFormat, *, for_spreadsheet: bool = True) -> Iterator[bytes]:
        """The bytes of a file. `for_spreadsheet` puts `'` before CSV text like a formula."""
        if format not in get_args(TableFormat):
            raise UsageError(f"a result is written as csv, jsonl or parquet, not {format!r}")
        return self._stream(format, for_spreadsheet)

    def _stream(self, table_format: TableFormat, defuse: bool) -> Iterator[bytes]:
        # As a generator it holds `self`, so the folder lasts as long as the stream.
        yield from export.stream(self._parts, self._layout, table_format, defuse=defuse)

    def write(self, path: str | os.PathLike[str], *, for_spreadsheet: bool = False) -> None:
        """Write a `.csv`, `.jsonl` or `.parquet` file. It appears whole or not at all."""
        path = Path(path)
        table_format = cast(TableFormat, path.suffix[1:].lower())
        content = self.stream(table_format, for_spreadsheet=for_spreadsheet)
        partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                file.writelines(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def pack(self) -> Iterator[bytes]:
        """The whole result as a stream that `unpack` reads, with nothing converted."""
        paths = [self._folder / part.attempt for part in self._stored]
        sizes = [path.stat().st_size for path in paths]
        manifest = msgspec.structs.replace(self._manifest, parts=tuple(self._stored))
        header = msgspec.json.encode(_Packed(manifest, self.summary, sizes))
        yield _PACK_START.pack(_PACK_MAGIC, len(header)) + header
        for path in paths:
            with path.open("rb") as file:
                while data := file.read(MB):
                    yield data

    @classmethod
    def unpack(cls, chunks: Iterable[bytes]) -> Self:
        stream = _Stream(chunks)
        magic, length = _PACK_START.unpack(b"".join(stream.take(_PACK_START.size)))
        if magic != _PACK_MAGIC:
            raise MrjobsError("the server sent something other than a result this release can read")
        packed = msgspec.json.decode(b"".join(stream.take(length)), type=_Packed)
        keep = TemporaryDirectory(prefix="mrjobs-result-")
        parts = []
        for number, (part, size) in enumerate(
            zip(packed.manifest.parts, packed.sizes, strict=True)
        ):
            # The sender's names are not trusted as paths.
            parts.append(msgspec.structs.replace(part, attempt=str(number)))
            with Path(keep.name, str(number)).open("wb") as file:
                file.writelines(stream.take(size))
        stream.finish()
        manifest = msgspec.structs.replace(packed.manifest, parts=tuple(parts))
        return cls(Path(keep.name), manifest, packed.summary, keep)


class _Stream:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._rest = memoryview(b"")

    def take(self, count: int) -> Iterator[memoryview]:
        while count:
            if not self._rest:
                data = next(self._chunks, None)
                if data is None:
                    raise MrjobsError("the result was cut short on its way here; ask for it again")
                self._rest = memoryview(data)
            taken, self._rest = self._rest[:count], self._rest[count:]
            count -= len(taken)
            yield taken

    def finish(self) -> None:
        if self._rest or any(self._chunks):
            raise MrjobsError("the result arrived with bytes after its end; ask for it again")


def _pairs(rows: pl.DataFrame) -> Iterator[tuple[Any, Any]]:
    return zip(keycolumns.to_python(rows[KEY]), columns.each(rows[VALUE]), strict=True)


def as_dict(parts: Parts, user: str) -> dict[Any, Any]:
    result: dict[Any, Any] = {}
    count = 0
    for rows in parts.ordered():
        result.update(_pairs(rows))
        count += len(rows)
        if len(result) < count:
            raise MrjobsError(
                f"{user} would lose rows, as several have the same key (to a dict, True is 1). "
                "Iterate over the result, or use to_polars()"
            )
    return result
