"""What `map_batch` receives when it is not a DataFrame. Importing this loads no NumPy."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

from mrjobs.errors import InputError
from mrjobs.formats.reader import SplitReader
from mrjobs.matrix.layout import DESCRIPTION_SUFFIX, PARTITION_SUFFIX
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Piece, Span


@dataclass(frozen=True)
class Numbers:
    """`columns = Numbers()`: read every column of a CSV as a number, as `read_matrix` does.

    `map_batch` then receives `NumberRows`. `read`, if given, replaces the job's `--read` options.
    `fill` is the value of an empty cell, and None refuses one.

    If `only_counting()` is true as a split is opened, its rows are only to be counted: they have
    no cells to give, and a cell that is not a number may pass unnoticed.
    """

    read: ReadOptions | None = None
    fill: float | None = math.nan
    only_counting: Callable[[], bool] = lambda: False


class BatchReader(Protocol):
    @property
    def span(self) -> Span: ...

    def frames(self) -> Iterator[Any]: ...


def open_reader(
    file: BinaryIO,
    piece: Piece,
    read: ReadOptions,
    columns: Mapping[str, type] | Numbers | None,
    on_bad: Callable[[InputError], None] | None = None,
) -> BatchReader:
    if piece.file.path.endswith((PARTITION_SUFFIX, DESCRIPTION_SUFFIX)):
        from mrjobs.matrix.stripes import StripeReader

        return StripeReader(file, piece)
    if isinstance(columns, Numbers):
        from mrjobs.matrix.numbers import NumberReader

        counting = columns.only_counting()
        return NumberReader(file, piece, columns.read or read, columns.fill, on_bad, counting)
    return SplitReader(file, piece, read, columns, on_bad)
