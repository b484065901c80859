"""Multiply a blocked matrix by the side matrix `right`, and write the product as a blocked matrix.

If `right` is one block high, each product of two blocks is final, and goes straight to its
partition. Otherwise a round before that adds up each block's terms.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial, reduce
from operator import add
from typing import Any

from mrjobs import Step, UsageError, job
from mrjobs.builtin import check_arguments
from mrjobs.errors import InputError
from mrjobs.matrix import cells, writing
from mrjobs.matrix.layout import BLOCK, Layout
from mrjobs.matrix.stripes import Stripe

check_arguments("matmul", job.args)
RIGHT = job.matrix("right").layout

reuse = True

# A block of the product, and the number of rows in the whole product.
Place = tuple[int, int, int]


def products(left: Stripe) -> Iterator[tuple[Place, cells.Cells]]:
    """What this stripe adds to each block of the product."""
    if not isinstance(left, Stripe):
        raise UsageError(
            f"{job.file} is not part of a blocked matrix; convert it with the built-in `matrix`"
        )
    rows, inner = left.layout.shape
    if inner != RIGHT.rows:
        raise InputError(
            f"cannot multiply {rows} x {inner} by {RIGHT.rows} x {RIGHT.cols}: "
            "the dataset must have as many columns as `right` has rows"
        )
    right = job.matrix("right")
    for j in range(RIGHT.grid[1]):
        # A stripe of several block rows is one block wide, so they all meet the same block.
        right_block = lru_cache(1)(partial(right.block, j=j, sparse=None))
        for i in left.block_rows:
            terms = (
                cells.multiply(left.block(i, k, sparse=None), right_block(k))
                for k in left.block_cols
            )
            yield (i, j, rows), reduce(add, terms)


def place_products(left: Stripe, emit: Any) -> None:
    for place, block in products(left):
        place_block(place, block, emit)


def emit_terms(left: Stripe, emit: Any) -> None:
    for place, term in products(left):
        emit(place, [list(left.block_cols), cells.encode(term)])


def add_up(place: Place, terms: Iterable[list[Any]]) -> bytes:
    """A matrix partitioned by columns gives one term for each partition."""
    if sorted(k for ks, _ in terms for k in ks) != list(range(RIGHT.grid[0])):
        raise InputError("the dataset must be one whole blocked matrix; name its folder")
    return cells.encode(reduce(add, (cells.decode(encoded) for _, encoded in terms)))


def place_sum(place: Place, encoded: bytes, emit: Any) -> None:
    place_block(place, cells.decode(encoded), emit)


def place_block(place: Place, block: cells.Cells, emit: Any) -> None:
    i, j, rows = place
    layout = Layout.plan(rows, RIGHT.cols, job.args.get("partition") or "rows")
    for key, patch in writing.scatter(layout, i * BLOCK, j * BLOCK, block):
        emit(key, patch)


def write(key: writing.Key, patches: Iterable[bytes]) -> Iterator[None]:
    writing.gather(key, patches, job.output_file)
    yield from ()


if RIGHT.grid[0] == 1:
    steps = [Step(map_batch=place_products, reducer=write)]
else:
    steps = [Step(map_batch=emit_terms, reducer=add_up), Step(map_pair=place_sum, reducer=write)]
