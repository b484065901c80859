"""A blocked matrix as a job's dataset: `map_batch` receives it a stripe at a time."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import BinaryIO

import numpy as np

from mrjobs.errors import InputError
from mrjobs.formats.batch import Batch
from mrjobs.matrix.cells import Cells, Dense, decode, decode_dense
from mrjobs.matrix.layout import BLOCK, DESCRIPTION_SUFFIX, Description, Layout, parse
from mrjobs.matrix.partition import Partition
from mrjobs.protocol.work import Piece, Span

# A narrow matrix's blocks are small, so several go in a stripe.
STRIPE_CELLS = 1_000_000


class Stripe:
    """Consecutive block rows of one partition. Blocks are read when asked for.

    `rows` and `cols` are the rows and columns of the whole matrix that it covers, and
    `block_rows` and `block_cols` the same in blocks. `layout.shape` is the whole matrix's shape.
    """

    def __init__(self, file: BinaryIO, partition: Partition, block_rows: range) -> None:
        self.layout: Layout = partition.layout
        self.block_rows = block_rows
        self.block_cols = partition.block_cols
        self.rows = _cells(block_rows, self.layout.rows)
        self.cols = _cells(self.block_cols, self.layout.cols)
        # Several columns are often wanted of the same blocks, which may be on another node.
        kept = max(len(block_rows), 4)
        self._encoded = lru_cache(kept)(lambda i, j: partition.read(file, i, j))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Stripe of a blocked matrix: rows {self.rows}, columns {self.cols}>"

    def block(self, i: int, j: int, *, sparse: bool | None = False) -> Cells:
        """As `job.matrix(name).block`, but it may be read-only."""
        if i not in self.block_rows or j not in self.block_cols:
            raise IndexError(f"block ({i}, {j}) is not in {self!r}")
        return decode(self._encoded(i, j), sparse)

    def holds(self, column: str | int) -> bool:
        """False only in a matrix partitioned by columns. An unknown column is an error."""
        return self.layout.position(column) in self.cols

    def column(self, column: str | int) -> Dense:
        """One column's values in these rows, unstored zeros included."""
        if not self.holds(column):
            raise InputError(
                f"column {column!r} is in another partition than the columns it is used with; "
                "write the matrix with --arg partition=rows"
            )
        j, inside = divmod(self.layout.position(column), BLOCK)
        blocks = (decode_dense(self._encoded(i, j)) for i in self.block_rows)
        return np.concatenate([block[:, inside].copy() for block in blocks])


class StripeReader:
    """One split of a blocked matrix's file: the block rows whose first block begins in it."""

    def __init__(self, file: BinaryIO, piece: Piece) -> None:
        self._file = file
        self._piece = piece
        self.span = Span(piece.start, max(piece.start, piece.end), 0)

    def frames(self) -> Iterator[Batch[Stripe]]:
        piece, path = self._piece, self._piece.file.path
        if path.endswith(DESCRIPTION_SUFFIX):
            self._file.seek(0)
            parse(self._file.read(piece.file.size), Description, path)
            return
        partition = Partition(self._file, path)
        first = partition.block_cols[0]
        offsets = {i: partition.extents[i, first].offset for i in partition.block_rows}
        own = [i for i, offset in offsets.items() if piece.start <= offset < piece.end]
        width = len(_cells(partition.block_cols, partition.layout.cols))
        for run in _runs(own, max(1, STRIPE_CELLS // (BLOCK * width))):
            yield _batch(Stripe(self._file, partition, run), offsets[run[-1]])


def _batch(stripe: Stripe, offset: int) -> Batch[Stripe]:
    return Batch(stripe, lambda _: 0, lambda at: f"row {stripe.rows[at]} of the matrix", offset)


def _cells(blocks: range, size: int) -> range:
    return range(blocks.start * BLOCK, min(blocks.stop * BLOCK, size))


def _runs(numbers: list[int], longest: int) -> Iterator[range]:
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        for start in range(run[0], run[-1] + 1, longest):
            yield range(start, min(start + longest, run[-1] + 1))
