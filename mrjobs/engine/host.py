"""How a task reaches the world outside its process."""

from pathlib import Path
from typing import BinaryIO, Protocol

from mrjobs.protocol.work import Piece, Source


class Host(Protocol):
    """Any method may raise `InputError` or `Unreachable`."""

    @property
    def node(self) -> str:
        """The name of the node that the task runs on."""

    @property
    def folder(self) -> Path:
        """This attempt's empty scratch folder."""

    def open(self, piece: Piece) -> BinaryIO:
        """The piece's file, seekable, whether local or remote."""

    def local_path(self, piece: Piece) -> Path:
        """The piece's whole file on this machine, under its own name."""

    def source(self, source: Source) -> Path:
        """A task file that holds at least the buckets this task reads."""

    def side(self, name: str, member: str | None = None) -> Path:
        """A whole side input, or one file under it, fetched on demand."""

    def progress(self, fraction: float) -> None:
        """Note how far the task has got. Cheap enough to call often."""
