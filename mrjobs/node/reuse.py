"""Map output kept for later jobs, found by a fingerprint of all that it depends on."""

import contextlib
import hashlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from mrjobs import builtin
from mrjobs.node.sandbox import import_folders
from mrjobs.node.store import Store
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.work import Outcome, Work
from mrjobs.version import __version__


def digest_of(*parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts, order="deterministic")).hexdigest()


class Packages:
    """Which packages are installed. Looking costs a few `stat` calls until that changes."""

    def __init__(self) -> None:
        self._folders = [str(folder) for folder in import_folders() if folder.is_dir()]
        self._known: tuple[list[int], str] = ([], "")

    def digest(self) -> str:
        times = [_changed_at(folder) for folder in self._folders]
        known_times, digest = self._known
        if times != known_times:
            versions = sorted(name for folder in self._folders for name in _versions(folder))
            digest = digest_of(sys.version, __version__, versions)
            self._known = times, digest
        return digest


def _changed_at(folder: str) -> int:
    try:
        return os.stat(folder).st_ctime_ns  # noqa: PTH116
    except OSError:
        return 0


def _versions(folder: str) -> Iterator[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith((".dist-info", ".egg-info")):
                # With the time, since one version number may be installed from other sources.
                yield f"{entry.name} {entry.stat().st_mtime_ns}"


def fingerprint(work: Work, node: str, packages: str, environment: Mapping[str, str]) -> str | None:
    """None if the work's output must not be kept."""
    program = work.program
    if not work.reusable or work.sources or (work.final and program.output is not None):
        return None

    def identity(file: DataFile) -> object:
        # A script can see which nodes hold a file, so that counts too.
        stamps = {node: file.copies[node]} if node in file.copies else file.copies
        return file.path, stamps, sorted(file.copies), sorted(file.holders)

    return digest_of(
        replace(program, job="", timeout=0.0, memory=None, trusted=True, sides={}),
        builtin.source(program.builtin) if program.builtin else None,
        {name: [side.path, *map(identity, side.files)] for name, side in program.sides.items()},
        [(identity(p.file), p.input, p.start, p.end, p.exact) for p in work.pieces],
        (work.stage, work.final, packages, dict(environment)),
    )


class _Record(msgspec.Struct):
    output: str  # Its key. Two attempts may share a fingerprint, but never an output.
    outcome: Outcome


class ReuseStore:
    """Any trouble here is a miss, and the task is simply run."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @contextlib.contextmanager
    def find(self, fingerprint: str) -> Iterator[tuple[Outcome, Path] | None]:
        """The kept outcome, and a link to its output for the caller to move."""
        with self._store.temporary() as index, self._store.temporary() as output:
            found = None
            with contextlib.suppress(OSError, msgspec.DecodeError):
                if self._store.link(fingerprint, index):
                    record = msgspec.msgpack.decode(index.read_bytes(), type=_Record)
                    if self._store.link(record.output, output):
                        found = record.outcome, output
            yield found

    def add_output(self, work: Work, output: Path) -> None:
        with contextlib.suppress(OSError):
            self._store.add(work.attempt, output)

    def add_outcome(self, work: Work, fingerprint: str, outcome: Outcome) -> None:
        kept = replace(
            outcome, reused=True, seconds=0.0, peak_memory=0, remote_bytes=0, remote_seconds=0.0
        )
        with contextlib.suppress(OSError), self._store.temporary() as index:
            index.write_bytes(msgspec.msgpack.encode(_Record(work.attempt, kept)))
            self._store.add(fingerprint, index)
