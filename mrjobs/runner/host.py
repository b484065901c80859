"""How a task in a runner reaches its input: local files directly, and the rest by asking."""

import contextlib
import io
import os
import shutil
import time
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Protocol

from mrjobs.errors import InputError, Unreachable
from mrjobs.limits import MB
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.work import Piece, Source
from mrjobs.runner.remote import RemoteFile
from mrjobs.runner.wire import Denied, Places, Progress, Read, Request, Response, WantSide
from mrjobs.storage.local import open_as_listed, read_if_small

PROGRESS_SECONDS = 0.2


class Agent(Protocol):
    """Whoever runs the attempt: across a socket, or in this process."""

    def send(self, note: Progress) -> None: ...

    def ask(self, request: Request) -> Response: ...


class TaskHost:
    """The engine's `Host` for one attempt."""

    def __init__(self, places: Places, agent: Agent) -> None:
        self.node = places.node
        self.folder = Path(os.fsdecode(places.folder))
        self._places = places
        self._agent = agent
        self._pid = os.getpid()
        self._copies = self.folder.with_name(f"{self.folder.name}-inputs")
        self._copied = 0
        self._opened: dict[str, DataFile] = {}
        self._sides: dict[tuple[str, str | None], Path] = {}
        self._next_progress = time.monotonic() + PROGRESS_SECONDS

    def open(self, piece: Piece) -> BinaryIO:
        real = self._places.local.get(piece.file.path)
        if real and (data := read_if_small(real, piece.file.copies[self.node])):
            return io.BytesIO(data)
        return self._open_file(piece)

    def local_path(self, piece: Piece) -> Path:
        name = _own_name(piece.file)
        with self._open_file(piece) as file:
            if _is_exactly(file, name, piece.file.size):
                return Path(file.name)
            # It is elsewhere, or has been renamed or has grown since it was listed.
            self._copied += 1
            copy = self._copies / str(self._copied) / name
            copy.parent.mkdir(parents=True)
            _copy_listed(file, piece.file, copy)
            return copy

    def source(self, source: Source) -> Path:
        return Path(os.fsdecode(self._places.sources), source.attempt)

    def side(self, name: str, member: str | None = None) -> Path:
        if (name, member) not in self._sides:
            self._sides[name, member] = Path(os.fsdecode(self._ask(WantSide(name, member))))
        return self._sides[name, member]

    def progress(self, fraction: float) -> None:
        now = time.monotonic()
        if now >= self._next_progress and os.getpid() == self._pid:
            self._next_progress = now + PROGRESS_SECONDS
            self._agent.send(Progress(float(fraction)))

    def check_inputs(self) -> None:
        """Raise InputError if a local file was truncated or rewritten while it was being read."""
        for file in self._opened.values():
            real, stamp = self._places.local[file.path], file.copies[self.node]
            with contextlib.suppress(OSError):
                now = os.stat(real)  # noqa: PTH116
                if (now.st_size, now.st_ctime_ns) == (stamp.size, stamp.ctime_ns):
                    continue
            open_as_listed(os.fsdecode(real), stamp, file.path).close()

    def close(self) -> None:
        if self._copied:
            shutil.rmtree(self._copies, ignore_errors=True)

    def _open_file(self, piece: Piece) -> BinaryIO:
        if file := self._open_here(piece.file):
            return file
        return io.BufferedReader(RemoteFile(piece, partial(self._read, piece.file.path)))

    def _open_here(self, file: DataFile) -> BinaryIO | None:
        real = self._places.local.get(file.path)
        if real is None:
            return None
        try:
            opened = open_as_listed(os.fsdecode(real), file.copies[self.node], file.path)
        except (InputError, Unreachable):
            return None  # The agent is not confined, and can try the file's other copies.
        self._opened[file.path] = file
        return opened

    def _read(self, path: str, offset: int, length: int, ahead: int) -> bytes:
        return self._ask(Read(path, offset, length, ahead))

    def _ask(self, request: Request) -> bytes:
        response = self._agent.ask(request)
        if not isinstance(response, Denied):
            return response.content
        if response.failure.kind == "input":
            raise InputError(response.failure.message, path=response.failure.path)
        raise Unreachable(response.failure.message)


def spelling(file: DataFile) -> str:
    """Its path with the name's true bytes, where they had to be escaped."""
    raw = next((stamp.raw_path for stamp in file.copies.values()), None)
    return os.fsdecode(raw) if raw else file.path


def _own_name(file: DataFile) -> str:
    return PurePosixPath(spelling(file)).name


def _is_exactly(file: BinaryIO, name: str, size: int) -> bool:
    real = getattr(file, "name", "")
    return Path(real).name == name and os.fstat(file.fileno()).st_size == size


def _copy_listed(source: BinaryIO, file: DataFile, target: Path) -> None:
    with target.open("wb") as copy:
        while left := file.size - copy.tell():
            if not copy.write(source.read(min(left, MB))):
                raise InputError("was truncated after it was listed", path=file.path)
