"""One file of a blocked matrix: a head, its blocks in any order, then an index.

The index repeats the whole matrix's layout, so a task needs no file but the one it was given.
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest as checksum

from mrjobs.matrix.layout import Layout, damaged, parse

_MAGIC = b"MRBLOCKS"
_HEAD = struct.Struct("<8s3Q")  # The magic, then the index's offset, length and checksum.
# Past these a head is damaged, and believing it would mean a huge allocation.
_LARGEST_FILE = 2**44
_LARGEST_INDEX = 2**30


class Extent(Struct, frozen=True, array_like=True):
    i: int
    j: int
    offset: int
    length: int
    checksum: int


class Index(Layout, frozen=True, kw_only=True):
    number: int
    blocks: tuple[Extent, ...]


class PartitionWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._extents: list[Extent] = []
        file.write(bytes(_HEAD.size))

    def add(self, i: int, j: int, encoded: bytes | memoryview) -> None:
        self._extents.append(Extent(i, j, self._file.tell(), len(encoded), checksum(encoded)))
        self._file.write(encoded)

    def finish(self, layout: Layout, number: int) -> None:
        fields = msgspec.structs.asdict(layout)
        index = msgspec.json.encode(Index(**fields, number=number, blocks=tuple(self._extents)))
        offset = self._file.tell()
        self._file.write(index)
        self._file.seek(0)
        self._file.write(_HEAD.pack(_MAGIC, offset, len(index), checksum(index)))


class Partition:
    """A partition's index. It keeps no file open: each read is handed one."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self.path = path
        head = _read(file, 0, _HEAD.size)
        if len(head) < _HEAD.size or not head.startswith(_MAGIC):
            raise damaged(path, "this is not a partition file")
        _, offset, length, expected = _HEAD.unpack(head)
        if offset > _LARGEST_FILE or length > _LARGEST_INDEX:
            raise damaged(path, "its head points to no index")
        self.layout = parse(self._checked(file, offset, length, expected, "index"), Index, path)
        self.block_rows, self.block_cols = self.layout.blocks_of(self.layout.number)
        self.extents = {(extent.i, extent.j): extent for extent in self.layout.blocks}
        if set(self.extents) != set(self.places()):
            raise damaged(path, "the partition does not hold the blocks that its layout gives it")

    def places(self) -> Iterator[tuple[int, int]]:
        return ((i, j) for i in self.block_rows for j in self.block_cols)

    def read(self, file: BinaryIO, i: int, j: int) -> bytes:
        extent = self.extents[i, j]
        what = f"block ({i}, {j})"
        return self._checked(file, extent.offset, extent.length, extent.checksum, what)

    def _checked(self, file: BinaryIO, offset: int, length: int, expected: int, what: str) -> bytes:
        content = _read(file, offset, length)
        if len(content) != length or checksum(content) != expected:
            raise damaged(self.path, f"its {what} is cut short or fails its checksum")
        return content


def _read(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    content = file.read(length)
    while len(content) < length and (more := file.read(length - len(content))):
        content += more
    return content
