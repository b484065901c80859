"""Multiply a blocked matrix by the side matrix `right`, and write the product as a blocked matrix.

The first round multiplies blocks and adds up each block of the product. The second groups
those into partitions.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import add
from typing import Any

from mrjobs import Step, UsageError, job
from mrjobs.builtin import check_arguments
from mrjobs.errors import InputError
from mrjobs.matrix import cells, writing
from mrjobs.matrix.layout import BLOCK, Layout
from mrjobs.matrix.stripes import Stripe

check_arguments("matmul", job.args)
if job.output is None:
    raise UsageError("matmul writes a blocked matrix; add --output FOLDER", "output")
RIGHT_SHAPE = job.matrix("right").shape

reuse = True

# A block of the product, and the number of rows in the whole product.
Place = tuple[int, int, int]


def multiply(left: Stripe, emit: Any) -> None:
    if not isinstance(left, Stripe):
        raise UsageError(
            f"{job.file} is not part of a blocked matrix; convert it with the built-in `matrix`"
        )
    right = job.matrix("right")
    rows, inner = left.layout.shape
    if inner != right.shape[0]:
        raise InputError(
            f"cannot multiply {rows} x {inner} by {right.shape[0]} x {right.shape[1]}: "
            "the dataset must have as many columns as `right` has rows"
        )
    for i in left.block_rows:
        for j in range(right.grid[1]):
            terms = (
                cells.multiply(left.block(i, k, sparse=None), right.block(k, j, sparse=None))
                for k in left.block_cols
            )
            emit((i, j, rows), [list(left.block_cols), cells.encode(reduce(add, terms))])


def add_up(place: Place, terms: Iterable[list[Any]]) -> bytes:
    """A matrix partitioned by columns gives one term for each partition."""
    if sorted(k for ks, _ in terms for k in ks) != list(range(-(-RIGHT_SHAPE[0] // BLOCK))):
        raise InputError("the dataset must be one whole blocked matrix; name its folder")
    return cells.encode(reduce(add, (cells.decode(encoded) for _, encoded in terms)))


def place_block(place: Place, encoded: bytes, emit: Any) -> None:
    i, j, rows = place
    layout = Layout.plan(rows, RIGHT_SHAPE[1], job.args.get("partition") or "rows")
    for key, patch in writing.scatter(layout, i * BLOCK, j * BLOCK, cells.decode(encoded)):
        emit(key, patch)


def write(key: writing.Key, patches: Iterable[bytes]) -> Iterator[None]:
    writing.gather(key, patches, job.output_file)
    yield from ()


steps = [Step(map_batch=multiply, reducer=add_up), Step(map_pair=place_block, reducer=write)]
