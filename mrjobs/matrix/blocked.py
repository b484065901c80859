"""A blocked matrix, opened lazily: only the partitions that are touched are fetched."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import BinaryIO, Literal, overload

import numpy as np

from mrjobs.errors import InputError, UsageError
from mrjobs.matrix.cells import Cells, Dense, Sparse, decode
from mrjobs.matrix.layout import (
    DESCRIPTION,
    Description,
    Layout,
    cut,
    damaged,
    parse,
    partition_name,
)
from mrjobs.matrix.partition import Partition

Opened = AbstractContextManager[BinaryIO]


class BlockedMatrix:
    """What `job.matrix(name)` returns. Blocks are 1000 x 1000, or less at the edges.

    `member` fetches one file of the matrix's folder by name, and gives its path or the open file.
    """

    def __init__(self, member: Callable[[str], Path | Opened], name: str) -> None:
        self.name = name
        self._member = member
        self._partition = cache(self._read_index)
        try:
            with self._open(DESCRIPTION) as file:
                text = file.read()
        except (InputError, UsageError, FileNotFoundError, NotADirectoryError) as error:
            raise InputError(
                f"cannot open {name!r} as a blocked matrix, which is a folder written by the "
                f"built-in `matrix` or `matmul`: {error}"
            ) from None
        self.layout = parse(text, Description, f"{name}/{DESCRIPTION}")

    def __repr__(self) -> str:
        return f"<BlockedMatrix {self.name!r}, {self.layout.rows} x {self.layout.cols}>"

    @property
    def shape(self) -> tuple[int, int]:
        return self.layout.shape

    @property
    def grid(self) -> tuple[int, int]:
        """The number of block rows and of block columns."""
        return self.layout.grid

    @property
    def nonzeros(self) -> int:
        return self.layout.nonzeros

    @property
    def names(self) -> tuple[str, ...] | None:
        """The columns' names, if the text it was made from had a header."""
        return self.layout.names

    @overload
    def block(self, i: int, j: int, *, sparse: Literal[False] = False) -> Dense: ...
    @overload
    def block(self, i: int, j: int, *, sparse: Literal[True]) -> Sparse: ...
    @overload
    def block(self, i: int, j: int, *, sparse: bool | None) -> Cells: ...
    def block(self, i: int, j: int, *, sparse: bool | None = False) -> Cells:
        """Block (i, j), from 0, in NumPy; as CSR with `sparse=True`, and as stored with None."""
        down, across = self.grid
        if not (0 <= i < down and 0 <= j < across):
            raise IndexError(
                f"{self.name!r} has no block ({i}, {j}): they run from (0, 0) to "
                f"({down - 1}, {across - 1})"
            )
        number = self.layout.partition_of(i, j)
        partition = self._partition(number)
        with self._open(partition_name(number)) as file:
            cells = decode(partition.read(file, i, j), sparse)
        read_only = isinstance(cells, np.ndarray) and not cells.flags.writeable
        return cells.copy() if read_only else cells

    def row_vector(self, row: int | None = None) -> Dense:
        """A matrix of one row as a flat array; or that row, from 0, of any matrix."""
        row = self._only("row", self.layout.rows, row)
        return self.region(range(row, row + 1), range(self.layout.cols)).ravel()

    def column_vector(self, column: int | str | None = None) -> Dense:
        """A matrix of one column as a flat array; or that column, by name or position from 0."""
        named = self.layout.position(column) if isinstance(column, str) else column
        at = self._only("column", self.layout.cols, named)
        return self.region(range(self.layout.rows), range(at, at + 1))[:, 0]

    def to_numpy(self) -> Dense:
        return self.region(range(self.layout.rows), range(self.layout.cols))

    def region(self, rows: range, cols: range) -> Dense:
        """The cells of these consecutive rows and columns."""
        for wanted, size in zip((rows, cols), self.shape, strict=True):
            if wanted.step != 1 or not 0 <= wanted.start <= wanted.stop <= size:
                raise IndexError(f"{self!r} has no region {rows}, {cols}")
        region = np.empty((len(rows), len(cols)))
        for i, down, down_inside in cut(rows):
            for j, across, across_inside in cut(cols):
                region[down, across] = self.block(i, j)[down_inside, across_inside]
        return region

    def _only(self, noun: str, count: int, chosen: int | None) -> int:
        if chosen is None and count != 1:
            raise UsageError(
                f"{self.name!r} is {self.layout.rows} x {self.layout.cols}, not a {noun} vector; "
                f"say which {noun}, as in {noun}_vector(0)"
            )
        return chosen or 0

    def _open(self, name: str) -> Opened:
        found = self._member(name)
        return found.open("rb") if isinstance(found, Path) else found

    def _read_index(self, number: int) -> Partition:
        name = partition_name(number)
        path = f"{self.name}/{name}"
        try:
            with self._open(name) as file:
                partition = Partition(file, path)
        except FileNotFoundError:
            raise damaged(path, "this partition is missing") from None
        fields = Layout.__struct_fields__
        same = all(getattr(partition.layout, f) == getattr(self.layout, f) for f in fields)
        if not same or partition.layout.number != number:
            raise damaged(path, "this partition belongs to another matrix, or was renamed")
        return partition
