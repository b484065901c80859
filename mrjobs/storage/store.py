"""What a place that keeps files must offer. `local` and `hdfs` are the two there are.

A store deals in addresses: absolute paths of its own, which only `resolve` makes from a user's
text. Trouble with one address is an `OSError`; the caller knows the dataset path to report it by.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO, Protocol

from msgspec import Struct

from mrjobs.errors import InputError
from mrjobs.protocol.files import Block, Stamp

FILE = "file"
FOLDER = "folder"


class Detail(Enum):
    """How much is wanted about each file."""

    SIZE = auto()
    HOLDERS = auto()  # Also where its blocks are.
    READING = auto()  # Also that it can be read, and all it takes to notice a change.


class Item(Struct, gc=False):
    """One name in a folder."""

    name: str
    kind: str  # FILE, FOLDER, or why it cannot be read: "is a broken link".
    target: str = ""  # The address that a link leads to.
    stamp: Stamp | None = None  # If the scan gave it for free.


class Facts(Struct, gc=False):
    stamp: Stamp
    blocks: tuple[Block, ...] | None = None


class Store(Protocol):
    def top(self) -> str:
        """The root's own address, once it is known to be there still."""

    def resolve(self, path: str) -> str:
        """The address of a path under the root, which need not exist."""

    def expect(self, path: str) -> str | None:
        """Where on this machine the path should be, without looking. None if it is remote."""

    def scan(self, folder: str) -> list[Item]: ...

    def probe(self, folder: str, name: str) -> Item | None: ...

    def describe(self, files: Sequence[tuple[str, Item]], detail: Detail) -> Iterator[Facts | None]:
        """Each file's facts in turn, or None for one that has gone since the scan."""

    def open(self, address: str, stamp: Stamp, path: str) -> BinaryIO: ...

    def locate(self, address: str, stamp: Stamp, path: str) -> Path | None: ...

    def read(self, address: str, limit: int) -> bytes: ...

    def write(self, address: str, source: BinaryIO) -> None:
        """Durably, making the folders above it."""

    def make_folder(self, address: str) -> None: ...

    def move(self, source: str, target: str) -> bool:
        """Rename. False if the source is missing or the target exists."""

    def sync(self, folder: str) -> None:
        """Make the renames into this folder last."""

    def remove(self, folder: str, *, recursive: bool) -> None:
        """Does nothing if it is missing or, unless `recursive`, not empty."""

    def close(self) -> None: ...


@contextmanager
def reported_as(path: str, action: str = "cannot be read") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{action}: {error.strerror or error}", path=path) from None


def check_not_changed(stamp: Stamp, size: int, mtime_ns: int, path: str) -> None:
    """The one change that a listed file may undergo is to grow."""
    if size < stamp.size:
        raise InputError(
            f"was truncated from {stamp.size:,} to {size:,} bytes after the job listed it",
            path=path,
        )
    if size == stamp.size and size and mtime_ns != stamp.mtime_ns:
        raise rewritten(path)


def rewritten(path: str) -> InputError:
    return InputError("was rewritten after the job listed it", path=path)


def gone(path: str, *, replaced: bool) -> InputError:
    fate = "replaced by another file" if replaced else "deleted, or moved to another folder,"
    return InputError(f"was {fate} after the job listed it", path=path)
