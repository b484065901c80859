"""A seekable file whose bytes are asked for, in large pieces, as they are needed."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING

from mrjobs.limits import KB, MB
from mrjobs.protocol.work import Piece

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

FIRST_READ = 128 * KB
LARGEST_READ = 8 * MB


class RemoteFile(io.RawIOBase):
    """Reads grow while they follow one another, but do not run far past the piece's end.

    `fetch(offset, length, ahead)` is short only at the end of the file. `ahead` is how many bytes
    will probably be asked for next, so that they can travel while these are worked on.
    """

    def __init__(self, piece: Piece, fetch: Callable[[int, int, int], bytes]) -> None:
        self._piece = piece
        self._fetch = fetch
        self._position = 0
        self._block = memoryview(b"")
        self._block_start = -1
        self._next_length = FIRST_READ
        self._at_end = False

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._piece.file.size)[whence]
        if position < 0:
            raise OSError("cannot seek before the start of a file")
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer).cast("B")
        within = self._position - self._block_start
        if not 0 <= within < len(self._block):
            follows = within == len(self._block)
            if follows and self._at_end:
                return 0
            self._load(len(target), follows)
            within = 0
        part = self._block[within : within + len(target)]
        target[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _load(self, wanted: int, follows: bool) -> None:
        length = self._next_length if follows else min(max(wanted, FIRST_READ), LARGEST_READ)
        left = self._piece.end - self._position - length
        self._next_length = min(2 * length, LARGEST_READ, max(left, 0) + FIRST_READ)
        ahead = self._next_length if follows and left > 0 else 0
        self._block = memoryview(self._fetch(self._position, length, ahead))
        self._block_start = self._position
        self._at_end = len(self._block) < length
