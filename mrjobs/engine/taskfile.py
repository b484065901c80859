"""The one file that a task writes: checksummed chunks, then an index of them.

    MAGIC  chunk ...  index  index length (8 bytes)  index checksum (8 bytes)

Each chunk covers a range of buckets, so a reducer fetches only the chunks that overlap its own.
What a chunk holds is no concern of this module, which therefore needs no Polars.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import xxhash
from msgspec import Struct

from mrjobs.errors import MrjobsError
from mrjobs.protocol.work import BUCKETS

MAGIC = b"mrjobs\x00\x01"  # The last byte is the format's version.
_TRAILER = struct.Struct("<QQ")


class DamagedOutput(MrjobsError):
    """A task file is missing, cut short or altered."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"the task output {path.name} {reason}")
        self.path = path


class Chunk(Struct, frozen=True, array_like=True):
    offset: int
    length: int
    checksum: int
    rows: int
    low: int  # It holds the buckets from `low` up to, but not including, `high`.
    high: int
    first: bytes | int | None  # In a sorted file, what its first row sorts by.


class Index(Struct, frozen=True, array_like=True):
    chunks: list[Chunk]
    about: Any  # Whatever the writer wants its readers to know.

    def overlapping(self, low: int, high: int) -> list[Chunk]:
        return [chunk for chunk in self.chunks if chunk.low < high and low < chunk.high]


_decode_index = msgspec.msgpack.Decoder(Index).decode


class Writer:
    """Appends chunks to a new task file. The file is valid only after `finish`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.chunks: list[Chunk] = []
        self.size = file.write(MAGIC)

    def add(
        self,
        data: bytes,
        rows: int,
        buckets: tuple[int, int] = (0, BUCKETS),
        first: bytes | int | None = None,
    ) -> None:
        checksum = xxhash.xxh3_64_intdigest(data)
        self.chunks.append(Chunk(self.size, len(data), checksum, rows, *buckets, first))
        self.size += self._file.write(data)

    @property
    def rows(self) -> int:
        return sum(chunk.rows for chunk in self.chunks)

    def finish(self, about: object = None) -> str:
        """Write the index, and return a digest of the whole file."""
        ending = _ending(Index(self.chunks, about))
        self.size += self._file.write(ending)
        self._file.flush()
        return xxhash.xxh3_128_hexdigest(ending)


def read_index(path: Path) -> Index:
    with _open(path) as file:
        return _index(file, path)


def read_chunk(path: Path, chunk: Chunk) -> bytes:
    with _open(path) as file:
        return _chunk(file, path, chunk)


def verify(path: Path) -> None:
    """Check every byte of a task file."""
    for _ in extract(path, 0, BUCKETS):
        pass


def extract(path: Path, low: int, high: int) -> Iterator[bytes]:
    """A smaller task file that holds at least the buckets from `low` up to `high`."""
    with _open(path) as file:
        index = _index(file, path)
        yield MAGIC
        offset = len(MAGIC)
        moved = []
        for chunk in index.overlapping(low, high):
            yield _chunk(file, path, chunk)
            moved.append(msgspec.structs.replace(chunk, offset=offset))
            offset += chunk.length
        yield _ending(Index(moved, index.about))


def _ending(index: Index) -> bytes:
    data = msgspec.msgpack.encode(index)
    return data + _TRAILER.pack(len(data), xxhash.xxh3_64_intdigest(data))


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise DamagedOutput(path, "is missing") from None


def _index(file: BinaryIO, path: Path) -> Index:
    magic = file.read(len(MAGIC))
    end = file.seek(0, os.SEEK_END) - _TRAILER.size
    if end < len(MAGIC) or magic[:-1] != MAGIC[:-1]:
        raise DamagedOutput(path, "is cut short or is not a task file")
    if magic != MAGIC:
        raise DamagedOutput(path, f"has format version {magic[-1]}, which this release cannot read")
    file.seek(end)
    length, checksum = _TRAILER.unpack(file.read(_TRAILER.size))
    if length > end - len(MAGIC):
        raise DamagedOutput(path, "is cut short")
    file.seek(end - length)
    data = file.read(length)
    if xxhash.xxh3_64_intdigest(data) != checksum:
        raise DamagedOutput(path, "has a damaged index")
    try:
        return _decode_index(data)
    except msgspec.DecodeError as error:
        raise DamagedOutput(path, "has a damaged index") from error


def _chunk(file: BinaryIO, path: Path, chunk: Chunk) -> bytes:
    file.seek(chunk.offset)
    data = file.read(chunk.length)
    if xxhash.xxh3_64_intdigest(data) != chunk.checksum:
        raise DamagedOutput(path, f"is damaged after byte {chunk.offset}")
    return data
