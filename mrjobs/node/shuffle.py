"""Moving task output between nodes: one request to a node for all that is wanted from it.

For each attempt in turn the response holds any number of chunks, each after its length, then a
zero length and a checksum. The checksum is all zeros if the output is missing or damaged.
"""

import struct
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import xxhash

from mrjobs.engine import taskfile
from mrjobs.errors import Unreachable
from mrjobs.limits import MB
from mrjobs.node.scratch import Scratch
from mrjobs.protocol.work import Work
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.web import Damaged, Endpoint, Response, reason_of, receive

_LENGTH = struct.Struct("<Q")
_LOST = bytes(16)


class Wanted(msgspec.Struct, frozen=True):
    job: str
    attempts: tuple[str, ...]
    buckets: tuple[int, int]


def stream(scratch: Scratch, wanted: Wanted) -> Iterator[bytes]:
    for attempt in wanted.attempts:
        hasher = xxhash.xxh3_128()
        try:
            for chunk in taskfile.extract(scratch.output(wanted.job, attempt), *wanted.buckets):
                if len(chunk):
                    hasher.update(chunk)
                    yield _LENGTH.pack(len(chunk))
                    yield chunk
            checksum = hasher.digest()
        except (taskfile.DamagedOutput, OSError):
            checksum = _LOST
        yield _LENGTH.pack(0) + checksum


class Fetch:
    """From one node into `folder`. Another try asks only for what has not arrived."""

    def __init__(self, work: Work, attempts: Sequence[str], folder: Path) -> None:
        self.size = 0
        self.lost: list[str] = []
        self.silence = ""  # Why the node did not answer, if it did not.
        self._work = work
        self._left = deque(attempts)
        self._folder = folder

    def run(self, node: Endpoint | None, attempt: Attempt) -> None:
        try:
            if node is None:
                raise Unreachable("its address is not known")
            node.call("POST", "/outputs", self._read, self._request, attempt=attempt)
        except Unreachable as error:
            self.silence = str(error)
            self.lost += self._left

    def _request(self) -> bytes:
        wanted = Wanted(self._work.program.job, tuple(self._left), self._work.buckets)
        return msgspec.msgpack.encode(wanted)

    def _read(self, response: Response) -> None:
        if response.status != 200:
            raise Damaged(reason_of(response))
        while self._left:
            if not self._save(response, self._folder / self._left[0]):
                self.lost.append(self._left[0])
            self._left.popleft()

    def _save(self, response: Response, target: Path) -> bool:
        hasher = xxhash.xxh3_128()
        with target.open("wb") as file:
            while left := _LENGTH.unpack(_exactly(response, _LENGTH.size))[0]:
                while left:
                    chunk = _exactly(response, min(left, MB))
                    hasher.update(chunk)
                    left -= file.write(chunk)
            self.size += file.tell()
        checksum = _exactly(response, len(_LOST))
        if checksum not in (hasher.digest(), _LOST):
            raise Damaged("what arrived does not match its checksum")
        return checksum != _LOST


def _exactly(response: Response, length: int) -> bytes:
    content = receive(response, length)
    if len(content) != length:
        raise Damaged("the transfer was cut short")
    return content
