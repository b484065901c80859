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
from mrjobs.formats.columns import Columns
from mrjobs.formats.faults import Faults
from mrjobs.formats.kinds import compression_of
from mrjobs.formats.parquet.convert import convert, python_values, row_text
from mrjobs.formats.parquet.footer import MAGIC, POLARS_ERRORS, read_schema
from mrjobs.formats.parquet.row_groups import RowGroup, byte_ranges, read_row_groups, slices
from mrjobs.formats.parquet.schema import scan
from mrjobs.formats.parquet.selection import Selection
from mrjobs.formats.streams import BLOCK_BYTES, ListedFile, decompress
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Piece, Span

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
        self._read = read
        self._faults = faults
        self._rows = 0

    @property
    def span(self) -> Span:
        return Span(self._start, self._end, self._rows)

    def records(self) -> Iterator[Batch[list[Record]]]:
        for batch in self.frames():
            for start in range(0, batch.data.height, sizes.PARQUET_RECORD_ROWS):
                yield _records(batch, start, self._faults)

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
            except (ValueError, *POLARS_ERRORS) as error:
                if isinstance(error, InputError):
                    raise
                problem = "not a valid Parquet file, or one with a type that Polars cannot read"
                raise self._faults.error(f"{problem}: {error}") from None

    def _unpack(self, stack: ExitStack) -> None:
        """`x.parquet.gz` may be a compressed file, or only say how its pages are compressed."""
        file = self._file
        compression = compression_of(file.path)
        if not compression or self._bytes(0, len(MAGIC)) == MAGIC:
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
        schema, readable = read_schema(footer)
        groups = [group for group in read_row_groups(footer[:-_TAIL_BYTES]) if self._owns(group)]
        chunks = groups[0].chunks if groups else []
        selection = Selection(self._file.path, schema, chunks, self._faults)
        columns = selection.choose(self._columns, self._read)
        if not groups:
            return
        groups = [group.only(selection.stored) for group in groups]
        source = self._for_polars(stack, readable, groups, as_stored=readable == footer)
        table = scan(source, schema, {chunk.name for chunk in chunks if chunk.is_int96})
        total, done = sum(group.rows for group in groups), 0
        for first_row, rows in slices(groups):
            frame = table.slice(first_row, rows).select(columns).collect()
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
        if tail[4:] != MAGIC or length + len(MAGIC) > size:
            raise ValueError("it has no footer, so it is cut short or in another format")
        return self._bytes(size - length, length)

    def _bytes(self, start: int, size: int) -> bytes:
        self._file.move_to(start)
        return self._file.read(size)

    def _for_polars(
        self, stack: ExitStack, footer: bytes, groups: list[RowGroup], *, as_stored: bool
    ) -> Any:
        """Polars maps a real file, but reads any other whole: give it one with only our bytes."""
        file = self._file.file
        if self._file.size <= BLOCK_BYTES:
            return self._bytes(0, self._file.size - len(footer)) + footer
        if as_stored and self._file.is_local and self._file.size == file.seek(0, 2):
            file.seek(0)
            return file
        sparse = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        sparse.write(MAGIC)
        for start, end in byte_ranges(groups):
            sparse.seek(start)
            for offset in range(start, min(end, self._file.size), sizes.FRAME_BYTES):
                sparse.write(self._bytes(offset, min(sizes.FRAME_BYTES, end - offset)))
        sparse.seek(self._file.size - len(footer))
        sparse.write(footer)
        sparse.seek(0)
        return sparse


def _records(batch: Batch[pl.DataFrame], start: int, faults: Faults) -> Batch[list[Record]]:
    frame = batch.data.slice(start, sizes.PARQUET_RECORD_ROWS)
    values = {series.name: python_values(series, series.name, faults) for series in frame}
    return Batch(
        to_records(values),
        lambda index: batch.line_of(start + index),
        lambda index: batch.text_of(start + index),
        batch.offset,
    )
