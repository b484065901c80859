"""All the files that one process can reach, by dataset path."""

import contextlib
import errno
import functools
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Self

import msgspec
import xxhash

from mrjobs.errors import InputError, Unreachable
from mrjobs.limits import MB
from mrjobs.protocol.files import Entry, Listing, OutputManifest, Stamp
from mrjobs.storage.mounts import FilesystemMounts, Mounts, Place, RootMounts
from mrjobs.storage.names import is_hidden, is_plain, join, shown
from mrjobs.storage.outputs import Output
from mrjobs.storage.roots import Root, without_credentials
from mrjobs.storage.store import FILE, FOLDER, Detail, Store, reported_as
from mrjobs.storage.walk import Walk

_WALKS = 3
_DIGESTS_KEPT = 500_000

_Entries = list[Entry]  # Inside the class, `list` is the method.


class Namespace:
    """Thread-safe. Raises InputError for a file that is missing, changed or unreadable, and
    Unreachable for trouble that may pass."""

    def __init__(self, roots: Sequence[Root], hidden: Sequence[Path] = ()) -> None:
        """`hidden` are real files and folders, such as secrets, that no root may give access to."""
        self._mounts: Mounts = RootMounts(roots, hidden)
        # A stamp holds the inode and its change time, so any change to a file is a new key.
        self._digests = functools.lru_cache(_DIGESTS_KEPT)(self._hash)

    @classmethod
    def of_filesystem(cls) -> Self:
        """Ordinary paths and globs (relative, absolute, `~`, `webhdfs://`), all writable."""
        namespace = cls(())
        namespace._mounts = FilesystemMounts()
        return namespace

    def list(
        self, patterns: Sequence[str], *, output: str | None = None, for_reading: bool = True
    ) -> Listing:
        """The files that the patterns match, each once, in order of path."""
        for _ in range(_WALKS):
            walk = Walk(for_reading=for_reading)
            self._mounts.explore(patterns, walk)
            listing = walk.finish()
            if not walk.unsettled:
                break
        exists = output is not None and self._exists(output)
        return msgspec.structs.replace(listing, output_exists=exists)

    def browse(self, folder: str, limit: int) -> _Entries:
        """The first names in a folder, folders first. Empty if it is not here."""
        folder = folder.rstrip("/")
        place = self._mounts.find(folder)
        if place is None:
            return [Entry(name, True) for name in sorted(self._mounts.roots_under(folder))[:limit]]
        with reported_as(folder):
            place.store.top()
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                return _entries(place.store, place.store.resolve(place.inside), limit)
        return []

    def open(self, path: str, stamp: Stamp) -> BinaryIO:
        """The listed file, even if renamed in its folder. It may be longer than `stamp.size`."""
        with reported_as(path):
            store, address = self._address(path, stamp)
            return store.open(address, stamp, path)

    def locate(self, path: str, stamp: Stamp) -> Path | None:
        """Where the listed file is now, or None if it is not on this machine's disks."""
        with reported_as(path):
            store, address = self._address(path, stamp)
            return store.locate(address, stamp, path)

    def real_path(self, path: str, stamp: Stamp) -> str | None:
        """Where a local file should be, with no system call: `open_as_listed` does the checking."""
        store, inside, _ = self._place(_spelling(path, stamp))
        return store.expect(inside)

    def verify(self, path: str, stamp: Stamp) -> None:
        """Raise InputError unless the listed bytes are still there."""
        self.open(path, stamp).close()

    def digest(self, path: str, stamp: Stamp) -> str:
        """A hash of the listed bytes."""
        return self._digests(path, stamp)

    def stage(self, folder: str, job: str, attempt: str, name: str, source: Path) -> None:
        """Copy in one file of an output folder. No listing shows it until it is published."""
        with self._output(folder, job) as output:
            output.stage(attempt, name, source)

    def publish(self, folder: str, manifest: OutputManifest, attempts: dict[str, str]) -> None:
        """Make the folder, from the files that `attempts` staged here. Safe to repeat."""
        with self._output(folder, manifest.job) as output:
            output.publish(manifest, attempts)

    def discard(self, folder: str, job: str) -> None:
        """Delete what the job staged and did not publish."""
        place = self._mounts.find(folder)
        if place is not None and place.writable:
            with self._output(folder, job) as output:
                output.discard()

    def close(self) -> None:
        for store in self._mounts.stores():
            store.close()

    def _place(self, path: str) -> Place:
        place = self._mounts.find(path)
        if place is None:
            raise InputError("is in no root of this node", path=shown(path))
        return place

    def _address(self, path: str, stamp: Stamp) -> tuple[Store, str]:
        store, inside, _ = self._place(_spelling(path, stamp))
        return store, store.resolve(inside)

    def _hash(self, path: str, stamp: Stamp) -> str:
        hasher, left = xxhash.xxh3_128(), stamp.size
        with self.open(path, stamp) as file, reported_as(path):
            while left and (chunk := file.read(min(left, 4 * MB))):
                hasher.update(chunk)
                left -= len(chunk)
        self.verify(path, stamp)
        return hasher.hexdigest()

    def _exists(self, path: str) -> bool:
        place = self._mounts.find(self._mounts.expand(path))
        if place is None:
            return False
        parent, name = posixpath.split(place.inside.rstrip("/"))
        with reported_as(without_credentials(path), "cannot be written"):
            place.store.top()
            address = place.store.resolve(parent)
            return not is_plain(name) or place.store.probe(address, name) is not None

    @contextlib.contextmanager
    def _output(self, folder: str, job: str) -> Iterator[Output]:
        store, inside, writable = self._place(self._mounts.expand(folder))
        path = shown(without_credentials(folder))
        parent, name = posixpath.split(inside.rstrip("/"))
        if not writable:
            raise InputError("is in a read-only root; export that with :rw", path=path)
        if not is_plain(name):
            raise InputError("already exists, and output is never overwritten", path=path)
        with reported_as(path, "cannot be written"):
            try:
                store.top()  # Or a root that has vanished would be made again, empty.
                yield Output(store, store.resolve(parent), name, path, job)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):  # Another node may have room.
                    raise Unreachable(f"{path} cannot be written: {error.strerror}") from None
                raise


def _spelling(path: str, stamp: Stamp) -> str:
    """The path as the file system has it."""
    spelling = stamp.raw_path.decode("utf-8", "surrogateescape") if stamp.raw_path else path
    if shown(spelling) != path:
        raise InputError("is not the file that was listed", path=shown(path))
    return spelling


def _entries(store: Store, folder: str, limit: int) -> list[Entry]:
    items = [i for i in store.scan(folder) if i.kind in (FILE, FOLDER) and not is_hidden(i.name)]
    items = sorted(items, key=lambda item: (item.kind != FOLDER, item.name))[:limit]
    files = [(i.target or join(folder, i.name), i) for i in items if i.kind == FILE]
    return [Entry(shown(item.name), True) for item in items if item.kind == FOLDER] + [
        Entry(shown(item.name), False, facts.stamp.size, facts.stamp.mtime_ns)
        for (_, item), facts in zip(files, store.describe(files, Detail.SIZE), strict=True)
        if facts is not None
    ]
