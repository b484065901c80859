"""A rectangle of float64 cells, dense or sparse, and its bytes.

SciPy takes a fifth of a second to import, so it loads only once something is sparse.
"""

import struct
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Dense: TypeAlias = NDArray[np.float64]
Sparse: TypeAlias = "csr_array[np.float64, tuple[int, int]]"
Cells: TypeAlias = "Dense | Sparse"
Encoded: TypeAlias = bytes | memoryview

SPARSE_BELOW = 0.4

_HEAD = struct.Struct("<4I")  # Whether sparse, rows, columns, non-zeros.


def is_mostly_zeros(nonzeros: int, shape: tuple[int, ...]) -> bool:
    return nonzeros < SPARSE_BELOW * shape[0] * shape[1]


def count_nonzeros(cells: Cells) -> int:
    """NaN is not zero. Comparing first is several times faster than counting floats."""
    return int(np.count_nonzero((cells if isinstance(cells, np.ndarray) else cells.data) != 0))


def to_dense(cells: Cells) -> Dense:
    return cells if isinstance(cells, np.ndarray) else cells.toarray()


def to_sparse(cells: Cells) -> Sparse:
    return _csr(*_compress(cells), cells.shape) if isinstance(cells, np.ndarray) else cells


def multiply(left: Cells, right: Cells) -> Cells:
    """The same product however the blocks are stored: an unstored zero times NaN is NaN too."""
    if not all(isinstance(side, np.ndarray) for side in (left, right)):
        values = (side if isinstance(side, np.ndarray) else side.data for side in (left, right))
        if not all(np.isfinite(side).all() for side in values):
            left, right = to_dense(left), to_dense(right)
    with np.errstate(all="ignore"):
        return cast("Cells", left @ right)


def encode(cells: Cells) -> bytes:
    """At most 65,536 columns. Sparse or dense by the share of zeros, however it came."""
    nonzeros = count_nonzeros(cells)
    sparse = is_mostly_zeros(nonzeros, cells.shape)
    head = _HEAD.pack(sparse, *cells.shape, nonzeros)
    if not sparse:
        return b"".join([head, np.ascontiguousarray(to_dense(cells), "<f8").data])
    if isinstance(cells, np.ndarray):
        values, columns, starts = _compress(cells)
    else:
        tidy = cells.copy()
        tidy.eliminate_zeros()
        tidy.sort_indices()
        values, columns, starts = tidy.data, tidy.indices, tidy.indptr
    arrays = (values.astype("<f8"), starts.astype("<u4"), columns.astype("<u2"))
    return b"".join([head, *(array.data for array in arrays)])


def measure(encoded: Encoded) -> tuple[int, int, int]:
    """Rows, columns and non-zeros, without decoding."""
    return _HEAD.unpack_from(encoded)[1:]


def decode(encoded: Encoded, sparse: bool | None = None) -> Cells:
    """As stored, unless `sparse` says. A block stored dense is a read-only view of `encoded`."""
    stored_sparse, rows, cols, nonzeros = _HEAD.unpack_from(encoded)
    if not stored_sparse:
        dense = np.frombuffer(encoded, "<f8", offset=_HEAD.size).reshape(rows, cols)
        return to_sparse(dense) if sparse else dense
    values = np.frombuffer(encoded, "<f8", nonzeros, _HEAD.size)
    starts = np.frombuffer(encoded, "<u4", rows + 1, _HEAD.size + values.nbytes).astype(np.int32)
    columns = np.frombuffer(encoded, "<u2", nonzeros, _HEAD.size + values.nbytes + starts.nbytes)
    if sparse is not False:
        return _csr(values.copy(), columns.astype(np.int32), starts, (rows, cols))
    dense = np.zeros((rows, cols))
    dense[np.repeat(np.arange(rows), np.diff(starts)), columns] = values
    return dense


def decode_dense(encoded: Encoded) -> Dense:
    return to_dense(decode(encoded, sparse=False))


def _compress(dense: Dense) -> tuple[Dense, NDArray[Any], NDArray[Any]]:
    """Values, their columns, and where each row starts: faster than SciPy's way through COO."""
    rows, cols = dense.shape
    index = np.int32 if dense.size < 2**31 else np.int64
    places = np.flatnonzero(dense != 0)
    row, column = np.divmod(places, cols)
    starts = np.searchsorted(places, np.arange(rows + 1) * cols)
    return dense[row, column], column.astype(index), starts.astype(index)


def _csr(
    values: Dense, columns: NDArray[Any], starts: NDArray[Any], shape: tuple[int, ...]
) -> Sparse:
    from scipy.sparse import csr_array

    return csr_array((values, columns, starts), shape=(shape[0], shape[1]))
