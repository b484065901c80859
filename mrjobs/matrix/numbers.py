"""CSV rows as numbers, for `read_matrix` and for scripts that say `columns = Numbers()`."""

import math
from collections.abc import Callable, Iterator
from typing import BinaryIO

import msgspec
import numpy as np
import polars as pl

from mrjobs.errors import InputError
from mrjobs.formats.batch import Batch
from mrjobs.formats.delimited.layout import Layout
from mrjobs.formats.reader import SplitReader
from mrjobs.matrix.cells import Dense
from mrjobs.matrix.parts import Top
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Piece, Span


def batches(reader: SplitReader, fill: float | None) -> Iterator[Batch[pl.DataFrame]]:
    """Telling an NA spelling from an empty cell is slower, and needless if both become NaN."""
    return reader.numbers(na_is_nan=not _is_nan(fill))


def _is_nan(fill: float | None) -> bool:
    return fill is not None and math.isnan(fill)


def to_cells(batch: Batch[pl.DataFrame], fill: float | None, path: str, skip: int = 0) -> Dense:
    """The batch's rows after the first `skip`, with `fill` in empty cells; None refuses them."""
    frame = batch.data.slice(skip) if skip else batch.data
    cells: Dense = frame.to_numpy(writable=True)
    if _is_nan(fill) or not np.isnan(cells).any():
        return cells
    # NumPy shows empty cells and NA spellings alike as NaN. Only the empty ones are null.
    empty = frame.select(pl.all().is_null()).to_numpy()
    if fill is not None:
        cells[empty] = fill
    elif empty.any():
        row, col = divmod(int(empty.argmax()), frame.width)
        raise InputError(
            f"column {col + 1} is empty, and `fill` is None; give a value for empty cells",
            path=path,
            line=batch.line_of(row + skip),
            record=batch.text_of(row + skip),
        )
    return cells


def read_top(file: BinaryIO, piece: Piece, read: ReadOptions) -> Top:
    whole = Piece(piece.file, piece.input, 0, piece.file.size, 0)
    file.seek(0)
    reader = SplitReader(file, whole, read, None)
    names = reader.header()
    doubtful = bool(read.header and names) and _begins_with_numbers(file, whole, read)
    return Top(piece.file.path, reader.width(), names, doubtful)


def with_header(read: ReadOptions, header: bool) -> ReadOptions:
    return msgspec.structs.replace(read, header=header)


def _begins_with_numbers(file: BinaryIO, whole: Piece, read: ReadOptions) -> bool:
    # A split of one byte may hold only a blank line or a comment: widen it until it has a row.
    end = 1
    while True:
        first = msgspec.structs.replace(whole, end=min(end, whole.end))
        file.seek(0)
        try:
            if any(SplitReader(file, first, with_header(read, False), None).numbers()):
                return True
        except InputError:
            return False
        if end >= whole.end:
            return False
        end *= 2


class NumberRows:
    """Consecutive rows of one split. `first` counts the split's rows before them.

    A doubtful header (see `Top`) is among the rows: only all the files together can settle it.
    A file's first split always gives at least one of these, if need be with no rows.
    """

    def __init__(
        self, batch: Batch[pl.DataFrame] | None, first: int, top: Top, fill: float | None
    ) -> None:
        self.first = first
        self.top = top
        self._batch = batch
        self._fill = fill

    def __len__(self) -> int:
        return 0 if self._batch is None else self._batch.data.height

    def to_numpy(self, skip: int = 0) -> Dense:
        if self._batch is None:
            return np.empty((0, self.top.width))
        return to_cells(self._batch, self._fill, self.top.path, skip)


class _LastColumnReader(SplitReader):
    """Finds the same rows in under half the time. The last cell shows that a row is whole."""

    def _layout(self, *, matrix: bool) -> Layout | None:
        if layout := super()._layout(matrix=matrix):
            layout.columns = dict(list(layout.columns.items())[-1:])
        return layout


class NumberReader:
    def __init__(
        self,
        file: BinaryIO,
        piece: Piece,
        read: ReadOptions,
        fill: float | None,
        on_bad: Callable[[InputError], None] | None,
        only_counting: bool,
    ) -> None:
        self._file, self._piece, self._read, self._on_bad = file, piece, read, on_bad
        self._fill = fill
        # Where bad rows are set aside, every cell has a say in the count.
        self._kind = _LastColumnReader if only_counting and on_bad is None else SplitReader
        self._reader = self._kind(file, piece, read, None, on_bad)

    @property
    def span(self) -> Span:
        return self._reader.span

    def frames(self) -> Iterator[Batch[NumberRows]]:
        top = read_top(self._file, self._piece, self._read)
        if top.doubtful:
            as_rows = with_header(self._read, False)
            self._reader = self._kind(self._file, self._piece, as_rows, None, self._on_bad)
        self._file.seek(0)
        rows = 0
        for batch in batches(self._reader, self._fill):
            data = NumberRows(batch, rows, top, self._fill)
            yield batch.holding(data)
            rows += len(data)
        if not rows and self._piece.start == 0:
            yield Batch(NumberRows(None, 0, top, self._fill), lambda _: 0, lambda _: "", 0)
