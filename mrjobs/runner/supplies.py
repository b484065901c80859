"""Where one attempt's script and input come from, and where its output goes."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import BinaryIO

from mrjobs.errors import InputError
from mrjobs.limits import MB
from mrjobs.protocol.files import DataFile, Stamp
from mrjobs.protocol.spec import Upload
from mrjobs.protocol.work import Work
from mrjobs.storage.namespace import Namespace
from mrjobs.storage.store import reported_as

COPY_BYTES = 8 * MB


class Supplies(ABC):
    """Used by one thread. A `target` does not exist yet, but its folder does."""

    node: str

    @abstractmethod
    def place_upload(self, upload: Upload, target: Path) -> None: ...

    @abstractmethod
    def place_sources(self, work: Work, folder: Path) -> None:
        """Put each of the sources in `folder`, under its attempt's id."""

    @abstractmethod
    def read(self, file: DataFile, offset: int, length: int, ahead: int = 0) -> bytes:
        """Short only at the end of the file. The next `ahead` bytes may be wanted soon."""

    @abstractmethod
    def keep(self, work: Work, output: Path) -> None:
        """Move the attempt's output to where it belongs."""

    @abstractmethod
    def stage(self, work: Work, name: str, source: Path) -> None:
        """Copy one file towards the job's output folder."""

    def real_path(self, file: DataFile) -> str | None:
        """Where a runner can look for the file by itself."""
        return None

    def place_side(self, file: DataFile, target: Path) -> None:
        with target.open("wb") as copy:
            while left := file.size - copy.tell():
                length = min(left, COPY_BYTES)
                ahead = min(left - length, COPY_BYTES)
                if not copy.write(self.read(file, copy.tell(), length, ahead)):
                    raise InputError("was truncated after it was listed", path=file.path)

    def check_inputs(self) -> None:  # noqa: B027
        """Raise InputError if what `read` gave may have changed meanwhile."""

    def close(self) -> None:  # noqa: B027
        pass


class OpenFile:
    """Reads ranges through a namespace, keeping the last file open."""

    def __init__(self) -> None:
        self._file: BinaryIO | None = None
        self._listed: tuple[Namespace, str, Stamp] | None = None

    def read(self, namespace: Namespace, path: str, stamp: Stamp, offset: int, size: int) -> bytes:
        if self._file is None or self._listed != (namespace, path, stamp):
            self.check()
            self._file, self._listed = namespace.open(path, stamp), (namespace, path, stamp)
        with reported_as(path):
            self._file.seek(offset)
            return self._file.read(size)

    def check(self) -> None:
        """Close the file, and raise InputError if it changed while it was open."""
        listed = self._listed
        self.close()
        if listed:
            namespace, path, stamp = listed
            namespace.verify(path, stamp)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = self._listed = None
