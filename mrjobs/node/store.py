"""Files kept for later jobs, under a size limit: the side-input cache and the reuse store.

A file is used through a hard link. So the link count says whether it is in use, with no record
to keep, and nothing done here can take a file from under a task.
"""

import contextlib
import os
import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from mrjobs.limits import KB
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.web import file_checksum

UNUSED_SECONDS = 30 * 86400
SMALLEST_FILE = 4 * KB
# Passing over files in use is bounded, so that adding one costs the same however many there are.
PASSES_PER_TRIM = 64


class _Entry(NamedTuple):
    checksum: str
    size: int
    used_at: float


class Store:
    """Thread-safe. Keys are plain names without dots; a file is named `KEY.CHECKSUM`."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.size = 0
        self._folder = folder
        self._limit = limit
        self._changed = threading.Condition()
        self._entries: OrderedDict[str, _Entry] = OrderedDict()  # Least recently used first.
        self._claimed: set[str] = set()
        folder.mkdir(exist_ok=True)
        found = ((path, path.stat()) for path in folder.iterdir())
        for path, facts in sorted(found, key=lambda pair: pair[1].st_mtime):
            key, _, checksum = path.name.partition(".")
            if key and key not in self._entries:
                self._note(key, _Entry(checksum, facts.st_size, facts.st_mtime))
            else:
                path.unlink()  # It was being written when the node stopped.

    def provide(self, key: str, target: Path, fill: Callable[[Path], None], by: Attempt) -> None:
        """Link the file at `target`. If it is not here, one caller fills it as the others wait."""
        with self._claim(key, by):
            if not self._link(key, target):
                with self.temporary() as temporary:
                    fill(temporary)
                    target.hardlink_to(temporary)
                    self._add(key, temporary)

    def link(self, key: str, target: Path) -> bool:
        """Link the file at `target`, if it is here and still has its checksum."""
        with self._claim(key, Attempt()):
            return self._link(key, target)

    def add(self, key: str, source: Path) -> None:
        """Keep a link to `source`, which must not change afterwards."""
        with self._claim(key, Attempt()):
            self._add(key, source)

    @contextlib.contextmanager
    def temporary(self) -> Iterator[Path]:
        path = self._folder / f".{uuid.uuid4().hex}"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def trim(self, by: int = 0) -> None:
        """Evict down to the limit, or `by` bytes if that is more, and whatever is long unused."""
        with self._changed:
            goal, passes = min(self._limit, self.size - by), 0
            while passes < min(PASSES_PER_TRIM, len(self._entries)):
                key, entry = next(iter(self._entries.items()))
                if self.size <= goal and time.time() - entry.used_at < UNUSED_SECONDS:
                    break
                if key in self._claimed or _link_count(self._path(key, entry)) > 1:
                    self._entries.move_to_end(key)
                    passes += 1
                else:
                    self._drop(key)

    def _link(self, key: str, target: Path) -> bool:
        entry = self._entries.get(key)
        if entry is None:
            return False
        path = self._path(key, entry)
        try:
            intact = file_checksum(path) == entry.checksum
        except OSError:
            intact = False
        with self._changed:
            if not intact:
                self._drop(key)
                return False
            self._note(key, entry._replace(used_at=time.time()))
        target.hardlink_to(path)
        os.utime(path)  # The order of use then survives a restart.
        return True

    def _add(self, key: str, source: Path) -> None:
        entry = _Entry(file_checksum(source), source.stat().st_size, time.time())
        with self._changed:
            self._drop(key)
            self._path(key, entry).hardlink_to(source)
            self._note(key, entry)
            self.trim()

    @contextlib.contextmanager
    def _claim(self, key: str, attempt: Attempt) -> Iterator[None]:
        with attempt.interruptible(self._wake), self._changed:
            self._changed.wait_for(lambda: key not in self._claimed or attempt.stopped)
            attempt.check()
            self._claimed.add(key)
        try:
            yield
        finally:
            with self._changed:
                self._claimed.remove(key)
                self._changed.notify_all()

    def _note(self, key: str, entry: _Entry) -> None:
        if self._entries.pop(key, None) is None:
            self.size += max(entry.size, SMALLEST_FILE)
        self._entries[key] = entry

    def _drop(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self.size -= max(entry.size, SMALLEST_FILE)
            self._path(key, entry).unlink(missing_ok=True)

    def _path(self, key: str, entry: _Entry) -> Path:
        return self._folder / f"{key}.{entry.checksum}"

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()


def _link_count(path: Path) -> int:
    try:
        return path.stat().st_nlink
    except OSError:
        return 0
