"""Committed task output, in a folder for each job. It outlives a restart of the node."""

import contextlib
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from mrjobs import wording
from mrjobs.home import write_whole
from mrjobs.protocol.work import Failure
from mrjobs.runner.failures import Failed
from mrjobs.runner.workspace import remove_tree

ABANDONED_SECONDS = 7 * 86400
# Short of space, the output of a job that has been quiet this long gives way. If it is wanted
# after all, it is computed again.
QUIET_SECONDS = 120

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_STAGING = ".staging.json"


def is_id(text: str) -> bool:
    """Whether a job's or an attempt's id is safe as a file name."""
    return _ID.fullmatch(text) is not None


class Staging(msgspec.Struct, frozen=True):
    """Where a job has staged files, which must be discarded if it never publishes them."""

    folder: str
    via: str | None = None
    address: str = ""


@dataclass
class _Job:
    used_at: float
    size: int = 0
    running: int = 0
    staging: Staging | None = None


class Scratch:
    """Thread-safe."""

    def __init__(self, folder: Path, limit: int | None) -> None:
        self.limit = limit
        self._folder = folder
        self._lock = threading.RLock()
        folder.mkdir(exist_ok=True)
        self._jobs = {path.name: _found(path) for path in folder.iterdir() if path.is_dir()}

    @property
    def size(self) -> int:
        return sum(job.size for job in list(self._jobs.values()))

    def jobs(self) -> tuple[str, ...]:
        return tuple(self._jobs)

    @contextlib.contextmanager
    def in_use(self, job: str) -> Iterator[None]:
        """While one of its attempts runs, a job's output is never evicted."""
        with self._lock:
            known = self._used(job)
            known.running += 1
        try:
            yield
        finally:
            with self._lock:
                known.running -= 1
                known.used_at = time.time()

    def output(self, job: str, attempt: str) -> Path:
        """Where a committed output is, if it is here at all."""
        if not (is_id(job) and is_id(attempt)):
            raise FileNotFoundError(attempt)
        if known := self._jobs.get(job):
            known.used_at = time.time()
        return self._folder / job / attempt

    def commit(self, job: str, attempt: str, output: Path) -> None:
        size = output.stat().st_size
        with self._lock:
            if self.limit is not None and not self.make_room(self.size + size - self.limit):
                raise Failed(self.over_limit())
            self._made(job)
            output.rename(self.output(job, attempt))
            self._used(job).size += size

    def note_staging(self, job: str, staging: Staging) -> None:
        with self._lock:
            if self._used(job).staging != staging:
                write_whole(self._made(job) / _STAGING, [msgspec.json.encode(staging)])
                self._used(job).staging = staging

    def staging(self, job: str) -> Staging | None:
        known = self._jobs.get(job)
        return known.staging if known else None

    def release(self, job: str) -> None:
        with self._lock:
            known = self._jobs.pop(job, None)
        if known:
            remove_tree(self._folder / job)

    def abandoned(self) -> list[str]:
        return self._idle_for(ABANDONED_SECONDS)

    def make_room(self, size: int) -> bool:
        """Delete quiet jobs' output, oldest first, to free `size` bytes. True if that did it."""
        with self._lock:
            for job in self._idle_for(QUIET_SECONDS) if size > 0 else ():
                if size > 0 and (known := self._jobs[job]).size:
                    for output in (self._folder / job).glob("[!.]*"):
                        output.unlink(missing_ok=True)
                    size, known.size = size - known.size, 0
        return size <= 0

    def over_limit(self) -> Failure:
        limit = wording.size(self.limit or 0)
        return Failure("node", f"scratch data has reached this node's --scratch-max of {limit}")

    def _idle_for(self, seconds: float) -> list[str]:
        jobs = sorted(dict(self._jobs).items(), key=lambda pair: pair[1].used_at)
        before = time.time() - seconds
        return [name for name, job in jobs if not job.running and job.used_at < before]

    def _used(self, job: str) -> _Job:
        known = self._jobs.setdefault(job, _Job(0.0))
        known.used_at = time.time()
        return known

    def _made(self, job: str) -> Path:
        folder = self._folder / job
        folder.mkdir(exist_ok=True)
        return folder


def _found(folder: Path) -> _Job:
    job = _Job(folder.stat().st_mtime, sum(path.stat().st_size for path in folder.glob("[!.]*")))
    with contextlib.suppress(OSError, msgspec.DecodeError):
        job.staging = msgspec.json.decode((folder / _STAGING).read_bytes(), type=Staging)
    return job
