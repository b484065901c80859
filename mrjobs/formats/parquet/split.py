"""Parquet. A split holds the row groups whose first byte lies in it, and rows stand for lines."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, BinaryIO

import polars as pl

from mrjobs import limits
from mrjobs.errors import InputError
from mrjobs.formats import sizes
from mrjobs.formats.batch import Batch, Record, to_records
from mrjobs.formats.cells import Column
from mrjobs.formats.columns import Columns, find_column
from mrjobs.formats.faults import Faults
from mrjobs.formats.kinds import compression_of
from mrjobs.formats.parquet.convert import convert, row_text
from mrjobs.formats.parquet.row_groups import RowGroup, byte_ranges, read_row_groups, slices
from mrjobs.formats.streams import BLOCK_BYTES, ListedFile, decompress
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Piece, Span

_MAGIC = b"PAR1"
_TAIL_BYTES = 8  # The footer's length, then the magic.


class ParquetSplit:
    def __init__(
        self,
        file: BinaryIO,
        piece: Piece,
        read: ReadOptions,
        columns: Columns | None,
        faults: Faults,
    ) -> None:
        self._file = ListedFile(file, piece.file.path, piece.file.size)
        self._start, self._end = piece.start, max(piece.start, piece.end)
        self._whole = piece.start == 0 and piece.end >= piece.file.size
        self._columns = [Column.of(name, kind, read) for name, kind in (columns or {}).items()]
        self._faults = faults
        self._rows = 0

    @property
    def span(self) -> Span:
        return Span(self._start, self._end, self._rows)

    def records(self) -> Iterator[Batch[list[Record]]]:
        for batch in self.frames():
            for start in range(0, batch.data.height, sizes.PARQUET_RECORD_ROWS):
                yield _records(batch, start)

    def frames(self) -> Iterator[Batch[pl.DataFrame]]:
        for frame, offset in self._stored_frames():
            lines: Sequence[int] = range(self._rows + 1, self._rows + frame.height + 1)
            self._rows += frame.height
            if self._columns:
                frame, lines = convert(frame, lines, self._columns, self._faults)
                self._faults.report()
            if frame.height:
                yield Batch(frame, lines.__getitem__, partial(row_text, frame), offset)

    def _stored_frames(self) -> Iterator[tuple[pl.DataFrame, int]]:
        if not self._file.size:  # As Hadoop leaves for a part with no rows.
            return
        with ExitStack() as stack:
            try:
                self._unpack(stack)
                yield from self._read_groups(stack)
            except (ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                if isinstance(error, InputError):
                    raise
                raise self._faults.error(f"not a valid Parquet file: {error}") from None

    def _unpack(self, stack: ExitStack) -> None:
        """`x.parquet.gz` may be a compressed file, or only say how its pages are compressed."""
        file = self._file
        compression = compression_of(file.path)
        if not compression or self._bytes(0, len(_MAGIC)) == _MAGIC:
            return
        file.move_to(0)
        plain = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        for block in decompress(file, compression):
            plain.write(block)
            if plain.tell() > limits.UNPACKED_PARQUET_BYTES:
                raise self._faults.error(
                    "the file unpacks to more than the limit of "
                    f"{limits.UNPACKED_PARQUET_BYTES // limits.GB} GB; store it unpacked"
                )
        self._file = ListedFile(plain, file.path, plain.tell())

    def _read_groups(self, stack: ExitStack) -> Iterator[tuple[pl.DataFrame, int]]:
        """The split's rows as they are stored, each frame with the offset it stands for."""
        footer = self._footer()
        names = self._stored_names(list(pl.read_parquet_schema(_MAGIC + footer)))
        groups = [group for group in read_row_groups(footer[:-_TAIL_BYTES]) if self._owns(group)]
        if not groups:
            return
        groups = [g._replace(chunks=[c for c in g.chunks if c.name in names]) for g in groups]
        table = pl.scan_parquet(self._for_polars(stack, footer, groups))
        total, done = sum(group.rows for group in groups), 0
        for first_row, rows in slices(groups):
            frame = table.slice(first_row, rows).select(pl.selectors.by_name(names)).collect()
            if frame.height != rows:
                raise ValueError("it has fewer rows than its footer says")
            done += rows
            yield frame, self._start + (self._end - self._start) * done // total

    def _owns(self, group: RowGroup) -> bool:
        if not group.rows or not group.chunks:
            return False
        start = min(chunk.start for chunk in group.chunks)
        if not 0 <= start < self._file.size:
            raise ValueError("a row group lies outside the file")
        return self._whole or self._start <= start < self._end

    def _footer(self) -> bytes:
        size = self._file.size
        tail = self._bytes(max(size - _TAIL_BYTES, 0), _TAIL_BYTES)
        length = int.from_bytes(tail[:4], "little") + _TAIL_BYTES
        if tail[4:] != _MAGIC or length + len(_MAGIC) > size:
            raise ValueError("it has no footer, so it is cut short or in another format")
        return self._bytes(size - length, length)

    def _bytes(self, start: int, size: int) -> bytes:
        self._file.move_to(start)
        return self._file.read(size)

    def _for_polars(self, stack: ExitStack, footer: bytes, groups: list[RowGroup]) -> Any:
        """Polars maps a real file, but reads any other whole: give it one with only our bytes."""
        file = self._file.file
        if self._file.size <= BLOCK_BYTES:
            return self._bytes(0, self._file.size)
        if self._file.is_local and self._file.size == file.seek(0, 2):
            file.seek(0)
            return file
        sparse = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        sparse.write(_MAGIC)
        for start, end in byte_ranges(groups):
            sparse.seek(start)
            for offset in range(start, min(end, self._file.size), sizes.FRAME_BYTES):
                sparse.write(self._bytes(offset, min(sizes.FRAME_BYTES, end - offset)))
        sparse.seek(self._file.size - len(footer))
        sparse.write(footer)
        sparse.seek(0)
        return sparse

    def _stored_names(self, names: list[str]) -> list[str]:
        """The file's names for the columns to read, in the declared order."""
        found = []
        for name in (column.name for column in self._columns):
            place = find_column(name, names)
            if place is None or names[place] in found:
                listed = ", ".join(map(repr, names[:30]))
                raise self._faults.error(f"there is no column {name!r}; the file has {listed}")
            found.append(names[place])
        return found or names


def _records(batch: Batch[pl.DataFrame], start: int) -> Batch[list[Record]]:
    values = batch.data.slice(start, sizes.PARQUET_RECORD_ROWS).to_dict(as_series=False)
    return Batch(
        to_records(values),
        lambda index: batch.line_of(start + index),
        lambda index: batch.text_of(start + index),
        batch.offset,
    )
