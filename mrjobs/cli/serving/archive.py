"""A backup: a gzipped tar of what a server cannot make again, led by `backup.json`."""

import gzip
import json
import os
import shutil
import sqlite3
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path, PurePosixPath

from mrjobs.errors import MrjobsError, UsageError
from mrjobs.home import flush_to_disk, private_folder
from mrjobs.limits import MB
from mrjobs.site.addresses import DATABASE_FILE
from mrjobs.version import __version__

VERSION = 1
LABEL = "backup.json"
KEPT = (
    "addresses.json",
    "client.json",
    "hosts",
    "secrets/*",
    "nodes/*/node.json",
    "listings/**/*",
    "uploads/*",
    "results/*/*",
)


def write(home: Path, target: Path, *, with_database: bool) -> int:
    if not (home / (DATABASE_FILE if with_database else "secrets")).exists():
        raise UsageError(f"no server has run in {home}; is MRJOBS_HOME set?")
    if target.exists():
        raise UsageError(f"{target} exists; a backup never overwrites")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as name:
            work = Path(name)
            (work / LABEL).write_text(json.dumps({"version": VERSION, "mrjobs": __version__}))
            files = {LABEL: work / LABEL}
            # The database first: every file that it mentions was on disk before it said so.
            if with_database:
                files[DATABASE_FILE] = _snapshot(home / DATABASE_FILE, work / DATABASE_FILE)
            count = _pack(files | dict(_kept_files(home)), work / "archive")
            (work / "archive").replace(target)
        flush_to_disk(target.parent)
    except (OSError, sqlite3.Error) as error:
        raise MrjobsError(f"could not write {target}: {error}") from None
    return count - 1


def extract(source: Path, home: Path) -> int:
    if home.exists() and any(home.iterdir()):
        raise UsageError(f"{home} is not empty; move it away, or set MRJOBS_HOME to a new folder")
    # Nothing takes its place until the whole archive has been read and its checksum has held.
    with tempfile.TemporaryDirectory(dir=private_folder(home), prefix=".restoring-") as name:
        try:
            count = _unpack(source, Path(name))
        except (OSError, EOFError, tarfile.TarError, zlib.error, ValueError, KeyError) as error:
            raise MrjobsError(f"could not restore {source}: {error}") from None
        for entry in Path(name).iterdir():
            entry.rename(home / entry.name)
    flush_to_disk(home)
    return count


def _snapshot(database: Path, copy: Path) -> Path:
    with closing(sqlite3.connect(database)) as live, closing(sqlite3.connect(copy)) as saved:
        live.backup(saved)
    return copy


def _kept_files(home: Path) -> Iterator[tuple[str, Path]]:
    for pattern in KEPT:
        for path in sorted(home.glob(pattern)):
            if path.is_file() and not path.name.startswith("."):
                yield path.relative_to(home).as_posix(), path


def _pack(files: dict[str, Path], path: Path) -> int:
    count = 0
    path.touch(0o600)
    with path.open("wb") as raw:
        with tarfile.open("backup", "w:gz", raw, compresslevel=1) as archive:
            for name, source in files.items():
                try:
                    file = source.open("rb")
                except FileNotFoundError:
                    continue  # Deleted since it was listed, by a server that is running.
                with file:
                    member, status = tarfile.TarInfo(name), os.fstat(file.fileno())
                    member.size, member.mtime = status.st_size, int(status.st_mtime)
                    member.mode = 0o600
                    archive.addfile(member, file)
                count += 1
        raw.flush()
        os.fsync(raw.fileno())
    return count


def _unpack(source: Path, folder: Path) -> int:
    count = 0
    with gzip.open(source) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        _check_label(archive)
        while member := archive.next():
            if member.name != LABEL:
                _save(archive, member, folder)
                count += 1
        while stream.read(MB):  # gzip verifies its checksum only at the very end.
            pass
    return count


def _check_label(archive: tarfile.TarFile) -> None:
    first = archive.next()
    label = archive.extractfile(first) if first and first.name == LABEL else None
    if label is None:
        raise ValueError("it was not written by `mrjobs backup`")
    if json.loads(label.read(MB))["version"] > VERSION:
        raise ValueError("it was written by a newer mrjobs; upgrade this one")


def _save(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    name = PurePosixPath(member.name)
    content = archive.extractfile(member) if member.isfile() else None
    if content is None or name.is_absolute() or ".." in name.parts:
        raise ValueError(f"{member.name!r} does not belong in a backup")
    for parent in reversed(name.parents):
        private_folder(folder / parent)
    (folder / name).touch(0o600)
    with (folder / name).open("wb") as file:
        shutil.copyfileobj(content, file, MB)
        file.flush()
        os.fsync(file.fileno())
