"""Runs of rows, stacked into one NumPy array or one CSR matrix."""

import mmap

import numpy as np

from mrjobs.limits import MB
from mrjobs.matrix.cells import (
    Cells,
    Dense,
    Sparse,
    count_nonzeros,
    is_mostly_zeros,
    to_dense,
    to_sparse,
)

# A run this small is never worth loading SciPy for, until the whole is known to be sparse.
_SMALL_CELLS = 20_000


def compact(cells: Dense, sparse: bool | None) -> tuple[Cells, int]:
    """The cells in the form to keep them in, and how many are not zero."""
    if sparse is False:
        return cells, cells.size
    nonzeros = count_nonzeros(cells)
    thin = cells.size > _SMALL_CELLS and is_mostly_zeros(nonzeros, cells.shape)
    return to_sparse(cells) if sparse or thin else cells, nonzeros


class Stack:
    """Dense runs go straight into the array that will be the result, so there is no second copy.

    Once a sparse run comes, runs are kept as they are until the result's form is known.
    """

    def __init__(self, width: int, sparse: bool | None) -> None:
        self.rows = 0
        self.width = width
        self._sparse = sparse
        self._last: Cells = np.zeros((1, 1))
        self._nonzeros = 0
        self._head = np.empty((0, width))
        self._head_rows = 0
        self._tail: list[Cells] = []

    def add(self, cells: Cells, nonzeros: int, expected_rows: int = 0) -> None:
        """`expected_rows` is a guess at the whole. Memory that is never touched costs nothing."""
        self.rows += cells.shape[0]
        self._nonzeros += nonzeros
        self._last = cells
        if self._is_thin():
            cells = to_sparse(cells)
        if not isinstance(cells, np.ndarray) or self._tail:
            self._tail.append(cells)
            return
        if self.rows > len(self._head):
            self._grow(self.rows, expected_rows)
        self._head[self._head_rows : self.rows] = cells
        self._head_rows = self.rows

    @property
    def ends_blank(self) -> bool:
        """Whether the last row is all NaN. In a single column that is just a missing value."""
        return self.width > 1 and bool(np.isnan(to_dense(self._last[-1:])).all())

    def finish(self, shape: tuple[int, int]) -> Cells:
        """The rows, padded with zeros to `shape`."""
        self._head = self._head[: self._head_rows]
        sparse = is_mostly_zeros(self._nonzeros, shape) if self._sparse is None else self._sparse
        if not sparse and self._head.shape == shape:
            return self._head
        runs = [self._head, *self._tail]
        self._head, self._tail = np.empty((0, self.width)), []
        return _stack_sparse(runs, shape) if sparse else _stack_dense(runs, shape)

    def _is_thin(self) -> bool:
        """Many small runs, each too small to compact, must not add up to a large dense array."""
        shape = self.rows, self.width
        large = self.rows * self.width > 50 * _SMALL_CELLS
        return self._sparse is None and large and is_mostly_zeros(self._nonzeros, shape)

    def _grow(self, needed: int, expected: int) -> None:
        try:
            grown = _reserve(max(expected, needed + needed // 2), self.width)
        except OSError:  # The guess was wild, as when only the first rows are dense.
            grown = np.empty((needed + needed // 2, self.width))
        grown[: self._head_rows] = self._head[: self._head_rows]
        self._head = grown


def _reserve(rows: int, width: int) -> Dense:
    """As `np.empty`, which for a large array asks for huge pages.

    Those are no quicker to fill, and where a virtual machine has given its free ones back to the
    host, they take longer to get than the file takes to parse.
    """
    if (size := 8 * rows * width) < 4 * MB:
        return np.empty((rows, width))
    return np.frombuffer(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)).reshape(rows, width)


def _stack_dense(runs: list[Cells], shape: tuple[int, int]) -> Dense:
    dense, row = np.zeros(shape), 0
    runs.reverse()
    while runs:  # Each run is freed as soon as it is copied.
        run = to_dense(runs.pop())
        dense[row : row + len(run), : run.shape[1]] = run
        row += len(run)
    return dense


def _stack_sparse(runs: list[Cells], shape: tuple[int, int]) -> Sparse:
    from scipy.sparse import vstack

    stacked: Sparse = vstack([to_sparse(run) for run in runs], format="csr")
    stacked.resize(shape)  # type: ignore[arg-type]  # The stubs misread the shape's type.
    return stacked
