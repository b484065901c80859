"""The files that a path, folder, glob or URL given to `read_matrix` stands for."""

import posixpath
from contextlib import ExitStack, nullcontext
from functools import lru_cache
from typing import BinaryIO

from mrjobs.errors import InputError
from mrjobs.matrix.blocked import BlockedMatrix, Opened
from mrjobs.matrix.sidecar import SUFFIX, Sidecar
from mrjobs.protocol.files import DataFile
from mrjobs.storage.namespace import Namespace
from mrjobs.storage.roots import without_credentials

_HERE = ""


class Source:
    def __init__(self, pattern: str) -> None:
        self.name = without_credentials(pattern)
        self._held = ExitStack()
        self._namespace = Namespace.of_filesystem()
        try:
            self.files, is_there = self._list(pattern) if pattern else ([], False)
            if not self.files:
                problem = "this folder has no files" if is_there else "no such file or folder"
                raise InputError(problem, path=self.name or "''")
        except BaseException:
            self.close()
            raise

    def open(self, file: DataFile) -> BinaryIO:
        return self._namespace.open(file.path, file.copies[_HERE])

    def verify(self) -> None:
        """Raise if a file was truncated or rewritten while it was being read."""
        for file in self.files:
            self._namespace.verify(file.path, file.copies[_HERE])

    def close(self) -> None:
        self._held.close()
        self._namespace.close()

    def sidecar(self) -> Sidecar | None:
        """That of the file or folder that was named, or else that of its only file."""
        found, is_there = self._list(self.name.rstrip("/") + SUFFIX)
        if not is_there:
            beside = {file.path + SUFFIX for file in self.files}
            found = [file for file in self._list(*beside)[0] if file.path in beside]
            if found and len(self.files) > 1:
                raise InputError(
                    f"this describes one matrix, but {self.name} is {len(self.files)} files; "
                    "read each by its own name",
                    path=found[0].path,
                )
        if not found:
            return None
        with self.open(found[0]) as file:
            return Sidecar.parse(file.read(found[0].size), found[0].path)

    def blocked(self) -> BlockedMatrix:
        members = {posixpath.basename(file.path): file for file in self.files}
        if len({posixpath.dirname(file.path) for file in self.files}) > 1:
            raise InputError("a blocked matrix is read alone; name its folder", path=self.name)

        @lru_cache(1)  # Blocks are small, and opening a remote file for each would be slow.
        def member(name: str) -> Opened:
            if name not in members:
                raise FileNotFoundError(f"it has no {name}")
            self._held.close()
            return nullcontext(self._held.enter_context(self.open(members[name])))

        return BlockedMatrix(member, self.name)

    def _list(self, *patterns: str) -> tuple[list[DataFile], bool]:
        """The files, and whether a pattern was found as a name rather than matched as a glob."""
        listing = self._namespace.list(patterns)
        files = [DataFile(f.path, f.stamp.size, {_HERE: f.stamp}) for f in listing.files]
        return files, bool(listing.present)
