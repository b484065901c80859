"""A file's listed bytes, decompressed and made UTF-8 on the way, a bounded block at a time."""

import codecs
import io
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from mrjobs.errors import InputError
from mrjobs.formats.kinds import Compression
from mrjobs.limits import KB

UNTIL_END = 1 << 62
"""The size to give for a stream whose length is not known."""

BLOCK_BYTES = 1024 * KB


class ListedFile(io.RawIOBase):
    """A file that ends where it ended when it was listed, and may not end sooner."""

    def __init__(self, file: BinaryIO, path: str, size: int) -> None:
        self.file = file
        self.path = path
        self.size = size
        self.position = 0
        if size != UNTIL_END:
            file.seek(0)

    def readable(self) -> bool:
        return True

    @property
    def is_local(self) -> bool:
        """Whether it is an operating system's file, which seeks for nothing."""
        return type(getattr(self.file, "raw", self.file)) is io.FileIO and self.size != UNTIL_END

    def move_to(self, position: int) -> None:
        self.file.seek(position)
        self.position = position

    def read(self, size: int = -1) -> bytes:
        """As many bytes as asked for, unless the listed end comes first."""
        left = self.size - self.position
        size = left if size < 0 else min(size, left)
        parts = []
        while size > 0 and (part := self.read_grown(size)):
            parts.append(part)
            size -= len(part)
        if size > 0 and self.size != UNTIL_END:
            raise InputError(
                f"the file is shorter than the {self.size:,} bytes it had when the job listed it",
                path=self.path,
            )
        return b"".join(parts)

    def read_grown(self, size: int) -> bytes:
        """Read on regardless of the listed end."""
        data = self.file.read(size)
        self.position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def blocks(self) -> Iterator[bytes]:
        while block := self.read(BLOCK_BYTES):
            yield block


def decompress(file: ListedFile, compression: Compression) -> Iterator[bytes]:
    """Every member of a compressed file. A file of no bytes has none."""
    if not file.size:
        return
    # The decompressors ask for a few kB at a time, and the file may be remote.
    buffered = io.BufferedReader(file, min(BLOCK_BYTES, file.size))
    stream, damage = _open(buffered, compression)
    try:
        while block := stream.read(BLOCK_BYTES):
            yield block
    except EOFError:
        raise InputError(f"the {compression} data is cut short", path=file.path) from None
    except (OSError, damage) as error:
        if getattr(error, "errno", None):  # The disk's fault, not the data's.
            raise
        raise InputError(f"not valid {compression} data: {error}", path=file.path) from None
    finally:
        buffered.detach()


def _open(file: BinaryIO, compression: Compression) -> tuple[Any, type[Exception]]:
    """A decompressing reader, and what it raises for damaged data besides OSError."""
    if compression == "gzip":
        from isal import igzip, isal_zlib

        return igzip.open(file), cast(type[Exception], isal_zlib.error)  # type: ignore[no-untyped-call]
    if compression == "bzip2":
        import bz2

        return bz2.BZ2File(file), OSError
    if compression == "xz":
        import lzma

        return lzma.LZMAFile(file), lzma.LZMAError
    # The `zstandard` package's reader would take a truncated file for a shorter one.
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdFile(file), zstd.ZstdError


def transcode(
    blocks: Iterator[bytes], encoding: str, errors: str, grown: ListedFile | None
) -> Iterator[bytes]:
    """UTF-8 from an encoding that cannot be cut into lines first. `grown` ends the last line."""
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    text = ""
    for block in blocks:
        text = decoder.decode(block)
        yield text.encode()
    while grown and not text.endswith("\n") and (block := grown.read_grown(4 * KB)):
        # A byte at a time, because what follows the line is none of this job's business.
        for place in range(len(block)):
            text = decoder.decode(block[place : place + 1])
            yield text.encode()
            if text.endswith("\n"):
                return
    yield decoder.decode(b"", final=True).encode()
