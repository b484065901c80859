"""One split of one file, as lines, records or frames."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO

from mrjobs.formats import text
from mrjobs.formats.batch import Batch, Record
from mrjobs.formats.columns import Columns
from mrjobs.formats.delimited import chunks
from mrjobs.formats.delimited.layout import Layout, read_layout
from mrjobs.formats.faults import Faults, OnBad
from mrjobs.formats.jsonl.records import JsonLines
from mrjobs.formats.kinds import format_of, is_blocked_matrix
from mrjobs.formats.source import LineSource
from mrjobs.formats.streams import UNTIL_END
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Piece, Span

if TYPE_CHECKING:
    import polars as pl

    from mrjobs.formats.parquet.split import ParquetSplit

__all__ = ["UNTIL_END", "Batch", "SplitReader"]


class SplitReader:
    """Reads, once, the records that begin within a piece.

    Unless the piece is `exact`, where its first record begins is a guess. What is read, an error
    included, counts only if `span.start` turns out to be where the split before ended.

    Faults are raised as InputError. If `on_bad` is given, a record that does not parse is passed
    to it instead, and skipped. No batch is empty.
    """

    def __init__(
        self,
        file: BinaryIO,
        piece: Piece,
        read: ReadOptions,
        columns: Columns | None,
        on_bad: OnBad | None = None,
    ) -> None:
        self._file = file
        self._piece = piece
        self._read = read
        self._columns = columns or None
        self._format = format_of(piece.file.path, read)
        self._faults = Faults(piece.file.path, on_bad)
        self._source = LineSource(file, piece, read, self._faults)
        self._parquet: ParquetSplit | None = None

    @property
    def span(self) -> Span:
        """Its start is known once reading has begun, and the rest once reading has ended."""
        return (self._parquet or self._source).span

    def lines(self) -> Iterator[Batch[list[str]]]:
        """The lines of any text file, unparsed and without their line ends."""
        self._refuse_matrix()
        if self._format == "parquet":
            raise self._faults.error("a Parquet file has no lines; use map_record or map_batch")
        return text.read_lines(self._source, self._read)

    def records(self) -> Iterator[Batch[list[Record]]]:
        self._refuse_matrix()
        if self._format == "parquet":
            return self._open_parquet().records()
        if self._format == "jsonl":
            return JsonLines(self._source, self._read, self._columns).records()
        if self._format == "text":
            return self._refuse_text()
        return chunks.read_records(self._source, self._layout(matrix=False))

    def frames(self) -> Iterator[Batch["pl.DataFrame"]]:
        if self._format == "parquet":
            return self._open_parquet().frames()
        if self._format == "jsonl":
            from mrjobs.formats.jsonl.frames import read_frames

            return read_frames(JsonLines(self._source, self._read, self._columns))
        if self._format != "text":
            return chunks.read_frames(self._source, self._layout(matrix=False))
        if self._columns not in (None, {"line": str}):
            return self._refuse_text()
        return text.read_frames(self._source, self._read)

    def numbers(self, *, na_is_nan: bool = True) -> Iterator[Batch["pl.DataFrame"]]:
        """Every column of a CSV file as Float64, with null for an empty cell.

        An NA spelling is NaN; or null too without `na_is_nan`, which is quicker. A row of nothing
        but separators is kept. Unless `header` is set, a first row with no number in it is one.
        """
        if layout := self._matrix_layout:
            for column in layout.columns.values():
                column.na_is_nan = na_is_nan
        return chunks.read_frames(self._source, layout)

    def header(self) -> tuple[str, ...] | None:
        """The names above `numbers`, if the file has a header."""
        layout = self._matrix_layout
        return tuple(layout.names) if layout and layout.has_header else None

    def width(self) -> int:
        """How many columns `numbers` gives; 0 for a file with no rows."""
        return len(self._matrix_layout.names) if self._matrix_layout else 0

    @cached_property
    def _matrix_layout(self) -> Layout | None:
        return self._layout(matrix=True)

    def _layout(self, *, matrix: bool) -> Layout | None:
        columns = None if matrix else self._columns
        tabs = self._format == "tsv"
        return read_layout(self._source, self._read, columns, tabs=tabs, matrix=matrix)

    def _open_parquet(self) -> "ParquetSplit":
        from mrjobs.formats.parquet.split import ParquetSplit

        self._parquet = ParquetSplit(
            self._file, self._piece, self._read, self._columns, self._faults
        )
        return self._parquet

    def _refuse_matrix(self) -> None:
        if is_blocked_matrix(self._piece.file.path):
            raise self._faults.error("a blocked matrix is read with map_batch")

    def _refuse_text(self) -> Iterator[Batch[Any]]:
        if self._piece.file.size:
            raise self._faults.error(
                "the file's name does not give its format, and plain text has no columns; "
                "add --read format=csv (or tsv, jsonl, parquet), or read it with map_line"
            )
        return iter(())
