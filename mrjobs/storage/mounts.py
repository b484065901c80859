"""Which store a path belongs to: by the name of its root, or as an ordinary path or URL."""

import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from typing import NamedTuple, Protocol

from mrjobs.errors import InputError, UsageError
from mrjobs.storage.globs import has_wildcard
from mrjobs.storage.local import LocalStore
from mrjobs.storage.names import is_plain, is_within, shown
from mrjobs.storage.patterns import normalise
from mrjobs.storage.roots import HdfsUrl, Root, is_url, without_credentials
from mrjobs.storage.store import Store, reported_as
from mrjobs.storage.walk import Walk


class Place(NamedTuple):
    store: Store
    inside: str  # The path within the store, for `Store.resolve`.
    writable: bool


class Mounts(Protocol):
    def expand(self, typed: str) -> str:
        """The path that a user means. Not for listed paths: a file may be called `~`."""

    def find(self, path: str) -> Place | None:
        """None if no root here has the path."""

    def explore(self, patterns: Sequence[str], walk: Walk) -> None: ...

    def roots_under(self, folder: str) -> set[str]:
        """The folders in this one that exist as parts of roots' names."""

    def stores(self) -> list[Store]: ...


def _hdfs_store(url: HdfsUrl, folder: str) -> Store:
    from mrjobs.storage.hdfs import HdfsStore  # An HTTP client is slow to import.

    return HdfsStore(url, folder)


def _store_of(root: Root, hidden: Sequence[Path]) -> Store:
    if not root.shared:
        return LocalStore(root.url, confined=True, hidden=hidden)
    url = HdfsUrl.parse(root.url)
    return _hdfs_store(url, url.path)


class RootMounts:
    """A node's part of the cluster's namespace."""

    def __init__(self, roots: Sequence[Root], hidden: Sequence[Path]) -> None:
        for inner, outer in permutations(roots, 2):
            if is_within(inner.name, outer.name):
                raise UsageError(
                    f"the roots {outer.name} and {inner.name} overlap: give each its own name",
                    "root",
                )
        self._roots = [(root, _store_of(root, hidden)) for root in roots]

    def expand(self, typed: str) -> str:
        return typed

    def find(self, path: str) -> Place | None:
        if path and not all(is_plain(name) for name in path.split("/")):
            raise InputError("is not a path inside a root", path=shown(path))
        for root, store in self._roots:
            if is_within(path, root.name):
                return Place(store, path[len(root.name) + 1 :], root.writable)
        return None

    def explore(self, patterns: Sequence[str], walk: Walk) -> None:
        start = walk.aim("", list(enumerate(map(normalise, patterns))))
        for root, store in self._roots:
            cursor = walk.descend(start, root.name)
            if cursor.exact:
                with reported_as(root.name, f"this root ({root.info.location}) cannot be read"):
                    top = store.top()
                walk.add(store, top, root.name, cursor, whole=root.shared)

    def roots_under(self, folder: str) -> set[str]:
        prefix = f"{folder}/" if folder else ""
        names = (root.name for root, _ in self._roots if root.name.startswith(prefix))
        return {name.removeprefix(prefix).partition("/")[0] for name in names}

    def stores(self) -> list[Store]:
        return [store for _, store in self._roots]


class FilesystemMounts:
    """Everything the user can reach: paths from the working folder, and HDFS URLs."""

    def __init__(self) -> None:
        with reported_as("the working folder"):
            self._local = LocalStore(str(Path.cwd()), confined=False)
        self._remote: dict[str, Store] = {}
        self._lock = threading.Lock()

    def expand(self, typed: str) -> str:
        return os.path.expanduser(typed)  # noqa: PTH111 (never raises)

    def find(self, path: str) -> Place:
        if not is_url(path):
            return Place(self._local, path, True)
        url = HdfsUrl.parse(path)
        # Listed paths hold no credentials, so those that came with the pattern are kept.
        with self._lock:
            if url.origin not in self._remote:
                self._remote[url.origin] = _hdfs_store(url, "/")
            return Place(self._remote[url.origin], url.path, True)

    def explore(self, patterns: Sequence[str], walk: Walk) -> None:
        by_anchor: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for index, pattern in enumerate(patterns):
            anchor, rest = self._split(pattern)
            by_anchor[anchor].append((index, rest))
        for anchor, numbered in by_anchor.items():
            store, inside, _ = self.find(anchor)
            with reported_as(shown(anchor)):
                address = store.resolve(inside)
            walk.add(store, address, anchor, walk.aim(anchor, numbered), whole=True)

    def _split(self, pattern: str) -> tuple[str, str]:
        """The folder that a walk starts from, and the rest of the pattern."""
        if not pattern:
            raise UsageError("a dataset cannot be empty: name a file, folder or glob", "datasets")
        store, inside, _ = self.find(self.expand(pattern))
        parts = [part for part in inside.split("/") if part not in ("", ".")]
        depth = len(parts) - parts[::-1].index("..") if ".." in parts else 0
        start = ("/" if inside.startswith("/") else "") + "/".join(parts[:depth])
        if has_wildcard(start) and store.probe(store.resolve(start[:-2]), ".") is None:
            raise UsageError(
                f"{without_credentials(pattern)!r}: '..' cannot follow a wildcard", "datasets"
            )
        origin = HdfsUrl.parse(pattern).origin if is_url(pattern) else ""
        return origin + start, "/".join(parts[depth:])

    def roots_under(self, folder: str) -> set[str]:
        return set()

    def stores(self) -> list[Store]:
        return [self._local, *self._remote.values()]
