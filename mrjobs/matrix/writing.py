"""Writing a blocked matrix as one round of a job.

Map functions emit what `scatter` yields, and the reducer calls `gather`. A key is a partition
with the matrix's shape. A value is a patch: a rectangle of cells that lies within one block.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, TypeAlias

import msgspec
import numpy as np

from mrjobs.errors import InputError
from mrjobs.matrix.blocked import cut
from mrjobs.matrix.cells import Cells, decode_dense, encode, measure
from mrjobs.matrix.layout import (
    BLOCK,
    DESCRIPTION,
    Description,
    Layout,
    Partitioning,
    partition_name,
)
from mrjobs.matrix.partition import PartitionWriter

Key: TypeAlias = tuple[int, int, int, Partitioning]
Pair: TypeAlias = tuple[Key, bytes]
Patch: TypeAlias = tuple[int, int, bytes]  # Its first row and column in the matrix, and its cells.

_TWO_NUMBERS = struct.Struct("<2q")  # Every value begins with these.
# In place of a partition: the key whose values add up to the description.
_TOTALS = -1
# In place of a patch's first row: a value that carries the columns' names.
_NAMES = -1


def scatter(layout: Layout, row: int, col: int, cells: Cells) -> Iterator[Pair]:
    """The pairs for cells whose top left is at (row, col). Every cell must be given once."""
    height, width = cells.shape
    nonzeros = 0
    for i, down, _ in cut(range(row, row + height)):
        for j, across, _ in cut(range(col, col + width)):
            encoded = encode(cells[down, across])
            nonzeros += measure(encoded)[2]
            patch = _TWO_NUMBERS.pack(row + down.start, col + across.start) + encoded
            yield _key(layout, layout.partition_of(i, j)), patch
    yield _key(layout, _TOTALS), _TWO_NUMBERS.pack(height * width, nonzeros)


def scatter_zeros(layout: Layout, rows: range, cols: range) -> Iterator[Pair]:
    if rows and cols:
        zeros = np.broadcast_to(np.float64(0), (len(rows), len(cols)))
        yield from scatter(layout, rows.start, cols.start, zeros)


def scatter_names(layout: Layout, names: Sequence[str]) -> Iterator[Pair]:
    encoded = msgspec.json.encode(names)
    for partition in (_TOTALS, *range(layout.partitions)):
        yield _key(layout, partition), _TWO_NUMBERS.pack(_NAMES, 0) + encoded


def gather(key: Key, values: Iterable[bytes], output_file: Callable[[str], Path]) -> None:
    """Write the one file that a key stands for."""
    number, rows, cols, partitioning = key
    layout = Layout.plan(rows, cols, partitioning)
    names = None

    def without_names() -> Iterator[Patch]:
        nonlocal names
        for value in values:
            first, second = _TWO_NUMBERS.unpack_from(value)
            rest = value[_TWO_NUMBERS.size :]
            if first == _NAMES:
                names = msgspec.json.decode(rest, type=tuple[str, ...])
            else:
                yield first, second, rest

    if number == _TOTALS:
        nonzeros = _add_up(layout, without_names())
        fields = msgspec.structs.asdict(msgspec.structs.replace(layout, names=names))
        description = Description(**fields, nonzeros=nonzeros)
        output_file(DESCRIPTION).write_bytes(msgspec.json.encode(description) + b"\n")
        return
    with output_file(partition_name(number)).open("wb") as file:
        writer = _write_blocks(layout, without_names(), file)
        writer.finish(msgspec.structs.replace(layout, names=names), number)


def _key(layout: Layout, partition: int) -> Key:
    return partition, layout.rows, layout.cols, layout.partition


def _add_up(layout: Layout, totals: Iterable[Patch]) -> int:
    cells = nonzeros = 0
    for more_cells, more_nonzeros, _ in totals:
        cells += more_cells
        nonzeros += more_nonzeros
    if cells != layout.rows * layout.cols:
        raise InputError(
            f"a {layout.rows} x {layout.cols} matrix was given {cells} cells; "
            "the dataset must be one whole matrix"
        )
    return nonzeros


def _write_blocks(layout: Layout, patches: Iterable[Patch], file: BinaryIO) -> PartitionWriter:
    """Each block leaves memory as soon as it is whole, so one file may hold any matrix."""
    writer = PartitionWriter(file)
    waiting: dict[tuple[int, int], list[Patch]] = defaultdict(list)
    filled: dict[tuple[int, int], int] = defaultdict(int)
    for patch in patches:
        place = patch[0] // BLOCK, patch[1] // BLOCK
        height, width, _ = measure(patch[2])
        waiting[place].append(patch)
        filled[place] += height * width
        shape = layout.block_shape(*place)
        if filled[place] == shape[0] * shape[1]:
            del filled[place]
            writer.add(*place, _join(waiting.pop(place), shape))
    if waiting:
        raise InputError(f"block {min(waiting)} of the matrix was given too few cells or too many")
    return writer


def _join(patches: list[Patch], shape: tuple[int, int]) -> bytes:
    if len(patches) == 1:
        return patches[0][2]
    block = np.empty(shape)
    for row, col, encoded in patches:
        cells = decode_dense(encoded)
        block[row % BLOCK :, col % BLOCK :][: cells.shape[0], : cells.shape[1]] = cells
    return encode(block)
