"""What a runner and the process that started it say to each other, over a socket pair.

Paths travel as bytes, since a file's name need not be UTF-8.
"""

import struct

import msgspec
from msgspec import Struct

from mrjobs.protocol.work import Failure, Outcome, Program, Sample, Shape, Work

LENGTH = struct.Struct("<I")


class Note(Struct, tag=True):
    """Tagged with its class name, so that a union of notes can be decoded."""


class Rules(Struct, frozen=True):
    """What a confined runner may reach, besides its own folders."""

    readable: tuple[bytes, ...]
    listable: tuple[bytes, ...] = ()  # Folders whose names it may see, but not their files.
    ports: tuple[int, ...] = ()


# To a runner.


class Setup(Note):
    folder: bytes
    rules: Rules | None


class Places(Struct, frozen=True):
    """Where one order's files are."""

    node: str
    code: bytes
    folder: bytes
    sources: bytes = b""  # Holds each of `Work.sources`, under its attempt's id.
    local: dict[str, bytes] = {}  # Where the pieces' files are, if on this machine's disks.


class InspectOrder(Note):
    program: Program
    places: Places


class RunOrder(Note):
    work: Work
    places: Places


class SampleOrder(Note):
    work: Work
    places: Places
    records: int


class Forget(Note):
    job: str


class Given(Note):
    """Answers a request: the bytes that were read, or the path of a side input."""

    content: bytes


class Denied(Note):
    failure: Failure


Order = InspectOrder | RunOrder | SampleOrder
Response = Given | Denied
ToRunner = Setup | Order | Forget | Response


# From a runner.


class Ready(Note):
    pass


class Progress(Note):
    fraction: float


class Read(Note):
    path: str
    offset: int
    length: int
    ahead: int = 0  # How many bytes after these it expects to ask for next.


class WantSide(Note):
    name: str
    member: str | None


class Done(Note, kw_only=True, omit_defaults=True):
    """Holds `failure`, or the one field that answers the order."""

    failure: Failure | None = None
    shape: Shape | None = None
    outcome: Outcome | None = None
    sample: Sample | None = None
    threads_left: bool = False  # The script left threads running.


Request = Read | WantSide
FromRunner = Ready | Progress | Request | Done


def frame(note: Note) -> bytearray:
    buffer = bytearray(LENGTH.size)
    _encoder.encode_into(note, buffer, LENGTH.size)
    LENGTH.pack_into(buffer, 0, len(buffer) - LENGTH.size)
    return buffer


_encoder = msgspec.msgpack.Encoder()
