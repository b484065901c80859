"""Files on this machine's disks, and reading one exactly as it was listed."""

import contextlib
import errno
import io
import os
import shutil
import stat
import time
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import xxhash

from mrjobs.home import flush_to_disk
from mrjobs.limits import KB, MB
from mrjobs.protocol.files import Stamp
from mrjobs.storage.names import is_within, join
from mrjobs.storage.store import (
    FILE,
    FOLDER,
    Detail,
    Facts,
    Item,
    check_not_changed,
    gone,
    reported_as,
    rewritten,
)

# Addresses stay strings: a Path for each of 100,000 files costs more than the system calls do.
# ruff: noqa: PTH103, PTH104, PTH106, PTH114, PTH115, PTH116, PTH118, PTH120, PTH123

_TAIL_BYTES = 4 * KB
_END_BYTES = 16 * KB
_APPEND_SECONDS = 0.05
# A name may turn into a link or a pipe at any moment: neither follow the one nor wait on the other.
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_ABSENT = (FileNotFoundError, NotADirectoryError)


def open_as_listed(real: str | Path, stamp: Stamp, path: str) -> BinaryIO:
    """Open the file that `stamp` describes: at `real`, or wherever it now is in that folder."""
    if file := _open_untouched(os.fspath(real), stamp):
        return file
    with reported_as(path):
        return _open_listed(
            os.path.realpath(real) if os.path.islink(real) else str(real), stamp, path
        )


def read_if_small(real: bytes, stamp: Stamp) -> bytes | None:
    """All of an untouched file, if the listing's checksum covers it: no later check is needed."""
    if stamp.size > _TAIL_BYTES:
        return None
    try:
        descriptor = os.open(real, _READ)
        try:
            data = os.pread(descriptor, stamp.size, 0) if _is_untouched(descriptor, stamp) else b""
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return data if data and _checksum(data) == stamp.tail else None


def check_as_listed(file: BinaryIO, stamp: Stamp, path: str) -> None:
    """Raise InputError if the listed bytes of an open file may have changed. Growth is allowed."""
    descriptor = file.fileno()
    with reported_as(path):
        now = os.fstat(descriptor)
        if now.st_size == stamp.size and now.st_mtime_ns != stamp.mtime_ns:
            time.sleep(_APPEND_SECONDS)  # An append sets the time just before it sets the size.
            now = os.fstat(descriptor)
        check_not_changed(stamp, now.st_size, now.st_mtime_ns, path)
        # Catches a log that was truncated and has regrown, and a new file given the old inode.
        if stamp.tail and _tail(descriptor, stamp.size) != stamp.tail:
            raise rewritten(path)
        # Growth hides an edit from the times. The usual one is to a header that counts the rows.
        if stamp.ends and _ends(descriptor, stamp.size) != stamp.ends:
            raise rewritten(path)


def open_regular(address: str) -> BinaryIO:
    """Open a regular file. Anything else, even a link to one, is an OSError."""
    file = open(address, "rb", opener=lambda name, _: os.open(name, _READ))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(errno.EINVAL, "not a regular file")
    return file


def _tail(descriptor: int, size: int) -> int:
    start = size - _TAIL_BYTES if size > _TAIL_BYTES else 0
    return _checksum(os.pread(descriptor, size - start, start))


def _checksum(data: bytes) -> int:
    """Never 0, which stands for "not taken"."""
    return zlib.crc32(data) + 1


def _ends(descriptor: int, size: int) -> int:
    """Hashing a whole file of any size would make a listing cost as much as the job."""
    if size <= _TAIL_BYTES:
        return 0
    if size <= 2 * _END_BYTES:
        data = os.pread(descriptor, size, 0)
    else:
        first, last = (os.pread(descriptor, _END_BYTES, at) for at in (0, size - _END_BYTES))
        data = first + last
    return xxhash.xxh3_64_intdigest(data) or 1


def _is_same_file(now: os.stat_result, stamp: Stamp) -> bool:
    # Some network file systems make up new inode numbers, so identical times also count.
    times = (now.st_size, now.st_mtime_ns, now.st_ctime_ns)
    return now.st_ino == stamp.inode or times == (stamp.size, stamp.mtime_ns, stamp.ctime_ns)


def _candidates(address: str, stamp: Stamp) -> Iterator[str]:
    yield address
    for _ in range(2):  # A rotation renames several files, and may be under way.
        with contextlib.suppress(*_ABSENT), os.scandir(os.path.dirname(address) or ".") as entries:
            for entry in entries:
                with contextlib.suppress(*_ABSENT):
                    now = entry.stat(follow_symlinks=False)
                    if now.st_ino == stamp.inode and stat.S_ISREG(now.st_mode):
                        yield entry.path


def _is_untouched(descriptor: int, stamp: Stamp) -> bool:
    now = os.fstat(descriptor)
    found = (now.st_size, now.st_mtime_ns, now.st_ctime_ns, now.st_ino)
    return found == (stamp.size, stamp.mtime_ns, stamp.ctime_ns, stamp.inode)


def _open_untouched(address: str, stamp: Stamp) -> BinaryIO | None:
    """The usual case, in a third of the system calls: nothing about the file has changed."""
    try:
        descriptor = os.open(address, _READ)
    except OSError:
        return None
    try:
        if _is_untouched(descriptor, stamp) and _tail(descriptor, stamp.size) == stamp.tail:
            file = io.FileIO(descriptor)
            file.name = address
            return io.BufferedReader(file)
    except OSError:
        pass
    os.close(descriptor)
    return None


def _open_listed(address: str, stamp: Stamp, path: str) -> BinaryIO:
    for candidate in _candidates(address, stamp):
        with contextlib.suppress(*_ABSENT), contextlib.ExitStack() as unless_kept:
            file = unless_kept.enter_context(open_regular(candidate))
            if _is_same_file(os.fstat(file.fileno()), stamp):
                check_as_listed(file, stamp, path)
                unless_kept.pop_all()
                return file
    raise gone(path, replaced=os.path.lexists(address))


def _stamp(address: str, for_reading: bool) -> Stamp:
    if not for_reading:
        now = os.lstat(address)
        return Stamp(now.st_size, now.st_mtime_ns, now.st_ctime_ns, now.st_ino)
    descriptor = os.open(address, _READ)
    try:
        now = os.fstat(descriptor)
        tail, ends = _tail(descriptor, now.st_size), _ends(descriptor, now.st_size)
    finally:
        os.close(descriptor)
    return Stamp(now.st_size, now.st_mtime_ns, now.st_ctime_ns, now.st_ino, tail, None, ends)


def _kind(mode: int) -> str:
    if stat.S_ISREG(mode):
        return FILE
    return FOLDER if stat.S_ISDIR(mode) else "is a pipe, socket or device, not a file"


def _device(folder: str) -> int | None:
    try:
        return os.stat(folder).st_dev
    except OSError:
        return None


class LocalStore:
    """A folder. If `confined`, no address it gives out lies outside it, or in a `hidden` path."""

    def __init__(self, folder: str, *, confined: bool, hidden: Sequence[Path] = ()) -> None:
        self._folder = folder
        self._confined = confined
        self._device = _device(folder)
        self._top = os.path.realpath(folder)
        self._hidden = {os.path.realpath(path) for path in hidden}

    def top(self) -> str:
        self._top = os.path.realpath(self._folder, strict=True)
        if not self._confined:
            return self._top
        with os.scandir(self._top) as entries:
            if next(entries, None) is None and self._device not in (None, _device(self._top)):
                raise OSError(errno.ENODEV, "its disk is no longer mounted")
        return self._top

    def resolve(self, path: str) -> str:
        address = os.path.realpath(os.path.join(self._top, path))
        self._check_inside(address)
        return address

    def expect(self, path: str) -> str:
        return os.path.join(self._top, path)

    def _is_inside(self, address: str) -> bool:
        if not self._confined:
            return True
        # A root may itself lie in a hidden folder: then exporting it was meant.
        return is_within(address, self._top) and not any(
            is_within(address, hidden) and is_within(hidden, self._top) for hidden in self._hidden
        )

    def _check_inside(self, address: str) -> None:
        if not self._is_inside(address):
            raise PermissionError(errno.EACCES, "it leads outside the root")

    def scan(self, folder: str) -> list[Item]:
        self._check_inside(folder)
        with os.scandir(folder) as entries:
            items = [
                Item(entry.name, FILE)
                if entry.is_file(follow_symlinks=False) and entry.path not in self._hidden
                else self.probe(folder, entry.name)
                for entry in entries
            ]
        return [item for item in items if item is not None]

    def probe(self, folder: str, name: str) -> Item | None:
        address = join(folder, name)
        try:
            mode = os.lstat(address).st_mode
        except _ABSENT:
            return None
        if not self._is_inside(address):
            return Item(name, "holds this node's own state or keys, which are never exported")
        if not stat.S_ISLNK(mode):
            return Item(name, _kind(mode))
        target = os.path.realpath(address)
        if not self._is_inside(target):
            return Item(name, "is a link that leads outside the root")
        try:
            return Item(name, _kind(os.stat(address).st_mode), target)
        except OSError as error:
            return Item(name, f"is a link that cannot be followed ({error.strerror})")

    def describe(self, files: Sequence[tuple[str, Item]], detail: Detail) -> Iterator[Facts | None]:
        for_reading = detail is Detail.READING
        for address, _ in files:
            try:
                yield Facts(_stamp(address, for_reading))
            except _ABSENT:
                yield None

    def open(self, address: str, stamp: Stamp, path: str) -> BinaryIO:
        file = _open_listed(address, stamp, path)
        try:
            # A folder on the way may have become a link since `resolve`. Linux says what we got.
            with contextlib.suppress(FileNotFoundError):
                self._check_inside(os.readlink(f"/proc/self/fd/{file.fileno()}"))
        except OSError:
            file.close()
            raise
        return file

    def locate(self, address: str, stamp: Stamp, path: str) -> Path:
        with self.open(address, stamp, path) as file:
            return Path(file.name)

    def read(self, address: str, limit: int) -> bytes:
        with open_regular(address) as file:
            return file.read(min(limit, os.fstat(file.fileno()).st_size))

    def write(self, address: str, source: BinaryIO) -> None:
        self.make_folder(os.path.dirname(address))
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
        with open(os.open(address, flags, 0o666), "wb") as file:
            shutil.copyfileobj(source, file, MB)
            file.flush()
            os.fsync(file.fileno())

    def make_folder(self, address: str) -> None:
        self._check_inside(os.path.realpath(address))
        os.makedirs(address, exist_ok=True)

    def move(self, source: str, target: str) -> bool:
        if os.path.lexists(target):
            return False
        self._check_inside(os.path.realpath(source))
        try:
            os.rename(source, target)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.EEXIST, errno.ENOTEMPTY):
                return False
            raise
        return True

    def sync(self, folder: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            flush_to_disk(Path(folder))

    def remove(self, folder: str, *, recursive: bool) -> None:
        if recursive:
            shutil.rmtree(folder, ignore_errors=True)
        else:
            with contextlib.suppress(OSError):
                os.rmdir(folder)

    def close(self) -> None:
        pass
