"""Writing a blocked matrix as one round of a job.

Map functions emit what `scatter` yields, and the reducer calls `gather`. A key is a partition
with the matrix's shape. A value holds patches: rectangles of cells, each within one block.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import msgspec
import numpy as np

from mrjobs.errors import InputError
from mrjobs.limits import MB
from mrjobs.matrix.cells import Cells, Encoded, decode_dense, encode, measure
from mrjobs.matrix.layout import (
    BLOCK,
    DESCRIPTION,
    Description,
    Layout,
    Partitioning,
    cut,
    partition_name,
)
from mrjobs.matrix.partition import PartitionWriter

Key: TypeAlias = tuple[int, int, int, Partitioning]
Pair: TypeAlias = tuple[Key, bytes]
Patch: TypeAlias = tuple[
    int, int, Encoded
]  # Its first row and column in the matrix, and its cells.

_PATCH_HEAD = struct.Struct("<3q")  # Row, column, and the length of what follows.
# The shuffle has a cost for each large value, so small blocks travel together.
_VALUE_BYTES = 2 * MB
# In place of a partition: the key of the description. Its patches are empty, and in place of a
# row and a column they have counts of cells and of non-zeros.
_TOTALS = -1
# In place of a patch's first row: a patch that carries the columns' names.
_NAMES = -1


def scatter(layout: Layout, row: int, col: int, cells: Cells) -> Iterator[Pair]:
    """The pairs for cells whose top left is at (row, col). Every cell must be given once."""
    height, width = cells.shape
    nonzeros = size = 0
    held: dict[int, list[bytes]] = defaultdict(list)
    for i, down, _ in cut(range(row, row + height)):
        for j, across, _ in cut(range(col, col + width)):
            encoded = encode(cells[down, across])
            nonzeros += measure(encoded)[2]
            size += len(encoded)
            head = _PATCH_HEAD.pack(row + down.start, col + across.start, len(encoded))
            held[layout.partition_of(i, j)] += head, encoded
            if size >= _VALUE_BYTES:
                yield from _pairs(layout, held)
                held, size = defaultdict(list), 0
    held[_TOTALS].append(_PATCH_HEAD.pack(height * width, nonzeros, 0))
    yield from _pairs(layout, held)


def scatter_zeros(layout: Layout, rows: range, cols: range) -> Iterator[Pair]:
    if rows and cols:
        zeros = np.broadcast_to(np.float64(0), (len(rows), len(cols)))
        yield from scatter(layout, rows.start, cols.start, zeros)


def scatter_names(layout: Layout, names: Sequence[str]) -> Iterator[Pair]:
    encoded = msgspec.json.encode(names)
    patch = [_PATCH_HEAD.pack(_NAMES, 0, len(encoded)), encoded]
    return _pairs(layout, dict.fromkeys((_TOTALS, *range(layout.partitions)), patch))


def gather(key: Key, values: Iterable[bytes], output_file: Callable[[str], Path]) -> None:
    """Write the one file that a key stands for."""
    number, rows, cols, partitioning = key
    layout = Layout.plan(rows, cols, partitioning)
    patches = _Patches(values)
    if number == _TOTALS:
        nonzeros = _add_up(layout, patches)
        fields = msgspec.structs.asdict(msgspec.structs.replace(layout, names=patches.names))
        description = Description(**fields, nonzeros=nonzeros)
        output_file(DESCRIPTION).write_bytes(msgspec.json.encode(description) + b"\n")
        return
    with output_file(partition_name(number)).open("wb") as file:
        writer = PartitionWriter(file)
        _write_blocks(layout, patches, writer)
        writer.finish(msgspec.structs.replace(layout, names=patches.names), number)


class _Patches:
    """The patches in a key's values. `names` is known once they have all been read."""

    def __init__(self, values: Iterable[bytes]) -> None:
        self.names: tuple[str, ...] | None = None
        self._values = values

    def __iter__(self) -> Iterator[Patch]:
        for value in self._values:
            rest = memoryview(value)
            while rest:
                row, col, length = _PATCH_HEAD.unpack_from(rest)
                end = _PATCH_HEAD.size + length
                content, rest = rest[_PATCH_HEAD.size : end], rest[end:]
                if row == _NAMES:
                    self.names = msgspec.json.decode(content, type=tuple[str, ...])
                else:
                    yield row, col, content


def _pairs(layout: Layout, by_partition: Mapping[int, list[bytes]]) -> Iterator[Pair]:
    for partition, parts in by_partition.items():
        yield (partition, layout.rows, layout.cols, layout.partition), b"".join(parts)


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


def _write_blocks(layout: Layout, patches: Iterable[Patch], writer: PartitionWriter) -> None:
    """Each block leaves memory as soon as it is whole, so one file may hold any matrix."""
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


def _join(patches: list[Patch], shape: tuple[int, int]) -> Encoded:
    if len(patches) == 1:
        return patches[0][2]
    block = np.empty(shape)
    for row, col, encoded in patches:
        cells = decode_dense(encoded)
        block[row % BLOCK :, col % BLOCK :][: cells.shape[0], : cells.shape[1]] = cells
    return encode(block)
