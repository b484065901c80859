"""One runner's folder. It reads `given` and writes `work`; it cannot touch `taken`.

Its confinement names only these folders, so it can be started before its owner is known. What
is in `work` is the script's own: nothing there is trusted, and no link there is followed.
"""

import contextlib
import itertools
import os
import posixpath
import shutil
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from mrjobs import builtin
from mrjobs.errors import InputError
from mrjobs.limits import MB
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.work import Failure, Program, Side
from mrjobs.runner.failures import Failed
from mrjobs.runner.host import spelling
from mrjobs.runner.supplies import Supplies
from mrjobs.storage.names import is_plain

MOST_LITTER = 16 * MB

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class NoSuchSide(InputError):
    """The script asked for what it was never given, which it may catch and get over."""


class JobFiles:
    """The code and side inputs that one runner has been given for one job."""

    def __init__(self, folder: Path, program: Program, supplies: Supplies) -> None:
        self.folder = folder
        self.code = folder / "code"
        self.used_at = time.monotonic()
        self._members: dict[str, dict[str, DataFile]] = {}
        self._placed: set[tuple[str, str | None]] = set()
        self.code.mkdir(parents=True)
        if program.builtin:
            (self.code / f"{program.builtin}.py").write_bytes(builtin.source(program.builtin))
        for upload in filter(None, (program.script, *program.files)):
            supplies.place_upload(upload, self.code / _plain(upload.name))

    def side(self, program: Program, name: str, member: str | None, supplies: Supplies) -> Path:
        """The whole side input, or one file of it. Only what is asked for is fetched."""
        if name not in program.sides:
            raise NoSuchSide(f"the job has no side input named {name!r}")
        side = program.sides[name]
        if name not in self._members:
            self._members[name] = _members(side)
        members = self._members[name]
        own_name = posixpath.basename(side.path.rstrip("/"))
        top = self.folder / str(list(program.sides).index(name))
        top /= own_name if is_plain(own_name) else "side"
        if member is not None and member not in members:
            raise NoSuchSide(f"the side input {name!r} has no file {member!r}", path=side.path)
        if (name, None) not in self._placed:
            if not members:
                top.mkdir(parents=True, exist_ok=True)
            for each in members if member is None else [member]:
                if (name, each) not in self._placed:
                    _place(members[each], top / each, supplies)
                    self._placed.add((name, each))
            self._placed.add((name, member))
        return top / (member or "")


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.work = folder / "work"
        self.jobs: dict[str, JobFiles] = {}
        self._numbers = itertools.count()
        self._given = folder / "given"
        self._given.mkdir(parents=True)
        self.work.mkdir()

    def files_of(self, program: Program, supplies: Supplies) -> JobFiles:
        if program.job not in self.jobs:
            folder = self._given / f"job-{next(self._numbers)}"
            try:
                self.jobs[program.job] = JobFiles(folder, program, supplies)
            except BaseException:
                remove_tree(folder)
                raise
        files = self.jobs[program.job]
        files.used_at = time.monotonic()
        return files

    def forget(self, job: str) -> None:
        remove_tree(self.jobs.pop(job).folder)

    @contextlib.contextmanager
    def attempt_folder(self) -> Iterator[Path]:
        """A fresh name in `work`, for the runner to make."""
        folder = self.work / f"attempt-{next(self._numbers)}"
        try:
            yield folder
        finally:
            remove_tree(folder)

    @contextlib.contextmanager
    def sources_folder(self) -> Iterator[Path]:
        folder = self._given / f"sources-{next(self._numbers)}"
        folder.mkdir()
        try:
            yield folder
        finally:
            remove_tree(folder)

    def take(self, *names: str) -> tuple[Path, int]:
        """Move a file out of the runner's reach, and only then look at it. Gives its size too."""
        taken = self.folder / "taken"
        try:
            with contextlib.ExitStack() as opened:
                parent = None
                for name in (str(self.work), *map(_plain, names[:-1])):
                    parent = os.open(name, _FOLDER, dir_fd=parent)
                    opened.callback(os.close, parent)
                os.rename(_plain(names[-1]), taken, src_dir_fd=parent)
            facts = taken.lstat()
            if stat.S_ISREG(facts.st_mode):
                return taken, facts.st_size
            remove_tree(taken)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
            pass
        problem = f"the task's output {names[-1]!r} is missing, or is a link or a folder"
        raise Failed(Failure("script", problem))

    def disk_bytes(self) -> int:
        """What it has written and been sent. Links to the node's own files take no space."""
        return _tree_bytes(self.work, linked=True) + _tree_bytes(self._given, linked=False)

    def is_littered(self) -> bool:
        return _tree_bytes(self.work, linked=True) > MOST_LITTER

    def remove(self) -> None:
        remove_abandoned(self.folder)


def remove_abandoned(folder: Path) -> None:
    """Delete what a runner left, once it and all that it started are dead."""
    remove_tree(folder)
    if folder.exists():
        _unlock(folder)
        remove_tree(folder)


def remove_tree(path: Path) -> None:
    """Delete whatever is there, as far as possible, following no link."""
    try:
        path.rmdir()
    except NotADirectoryError:
        path.unlink(missing_ok=True)
    except FileNotFoundError:
        pass
    except OSError:
        with contextlib.suppress(RecursionError):
            shutil.rmtree(path, ignore_errors=True)


def _tree_bytes(folder: Path, *, linked: bool) -> int:
    total, folders = 0, [str(folder)]
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    facts = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(facts.st_mode):
                        folders.append(entry.path)
                    elif linked or facts.st_nlink == 1:
                        total += facts.st_blocks * 512
    return total


def _unlock(folder: Path) -> None:
    """Give back the rights that a script took from its own folders."""
    with contextlib.suppress(OSError, RecursionError):
        folder.chmod(0o700)
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                _unlock(Path(entry.path))


def _plain(name: str) -> str:
    if not is_plain(name):
        raise Failed(Failure("script", f"{name!r} is not a plain file name"))
    return name


def _place(file: DataFile, target: Path, supplies: Supplies) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # An earlier try may have got part of the way.
    supplies.place_side(file, target)


def _members(side: Side) -> dict[str, DataFile]:
    """Each file by its path within the side. A side that is one file has the one member ''."""
    top = posixpath.normpath(posixpath.expanduser(side.path))
    files = {posixpath.normpath(spelling(file)): file for file in side.files}
    if list(files) == [top]:
        return {"": side.files[0]}
    if not all(path.startswith(f"{top}/") for path in files):
        # It was a glob, or is spelt another way than its files are.
        if len(files) == 1 and top != ".":
            return {"": side.files[0]}
        top = posixpath.commonpath([posixpath.dirname(path) for path in files])
    return {path.removeprefix(top).lstrip("/"): file for path, file in files.items()}
