"""One listing: follow the patterns through the stores' folders, and stamp the files they match."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import msgspec

from mrjobs import limits
from mrjobs.errors import InputError
from mrjobs.protocol.files import OUTPUT_MANIFEST, FileEntry, Listing, OutputManifest
from mrjobs.storage.globs import Position, split_pattern
from mrjobs.storage.names import is_hidden, is_within, join, shown, to_bytes
from mrjobs.storage.outputs import read_manifest
from mrjobs.storage.store import FILE, FOLDER, Detail, Facts, Item, Store, reported_as

_EXAMPLES = 20  # How many files are named as missed by case, or passed over.
_NAMES_WORTH_A_SCAN = 200


class Cursor(NamedTuple):
    """Where the patterns are at one path: as written, and if letter case is ignored."""

    exact: Position
    caseless: Position

    def step(self, name: str) -> "Cursor":
        return Cursor(self.exact.step(name), self.caseless.step(name.lower()))


class _Folder(NamedTuple):
    store: Store
    address: str
    path: str  # As the file system spells it; see `shown`.
    cursor: Cursor


class _Match(msgspec.Struct, gc=False):
    store: Store
    address: str
    path: str
    item: Item
    patterns: tuple[int, ...]
    promised_size: int | None


def _union(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    return first if first == second else tuple(sorted({*first, *second}))


class Walk:
    """`aim` it with some patterns, `add` the places they start from, then `finish`."""

    def __init__(self, *, for_reading: bool) -> None:
        self.unsettled = False  # Files were renamed or deleted under it, so it is worth repeating.
        self._for_reading = for_reading
        self._named: dict[str, list[int]] = defaultdict(list)
        # Links wait at the far end, so that a folder is known by its own name where possible.
        self._pending: deque[_Folder] = deque()
        self._visited: set[tuple[Store, str, frozenset[object]]] = set()
        self._matches: dict[tuple[Store, str], _Match] = {}
        self._present: set[int] = set()
        self._starred: set[int] = set()  # Never a name, even if some file is called `*.csv`.
        self._promised: dict[str, tuple[int, ...]] = {}
        self._missed_by_case: list[str] = []
        self._passed_over: list[str] = []
        self._delta_tables: list[str] = []

    def aim(self, prefix: str, patterns: Sequence[tuple[int, str]]) -> Cursor:
        """The cursor for numbered patterns that are relative to the path `prefix`."""
        for index, pattern in patterns:
            self._named[shown(join(prefix, "/".join(split_pattern(pattern))))].append(index)
            if "*" in pattern:
                self._starred.add(index)
        return Cursor(
            Position.start((index, shown(pattern)) for index, pattern in patterns),
            Position.start((index, shown(pattern).lower()) for index, pattern in patterns),
        )

    def descend(self, cursor: Cursor, path: str) -> Cursor:
        """Through folders that exist only as parts of a root's name."""
        reached = ""
        for name in path.split("/"):
            reached, cursor = join(reached, name), cursor.step(name)
            self._present.update(self._named.get(reached, ()))
        return cursor

    def add(self, store: Store, address: str, path: str, cursor: Cursor, *, whole: bool) -> None:
        """Walk one place. If `whole`, no other node has parts of an output folder found there."""
        self._present.update(self._named.get(shown(path), ()))
        self._pending.append(_Folder(store, address, path, cursor))
        while self._pending:
            folder = self._pending.pop()
            key = (store, folder.address, folder.cursor.exact.steps)
            if key in self._visited:
                continue
            self._visited.add(key)
            if folder.cursor.exact:
                with reported_as(shown(folder.path) or "."):
                    self._visit(folder, whole)
            elif len(self._missed_by_case) < _EXAMPLES:
                with contextlib.suppress(OSError, InputError):  # Only a hint is at stake.
                    self._visit(folder, whole)

    def _items(self, folder: _Folder) -> list[Item]:
        store, exact = folder.store, folder.cursor.exact
        if not exact.only_names:
            return store.scan(folder.address)
        if exact and len(exact.names) < _NAMES_WORTH_A_SCAN:
            found = self._probe_names(folder)
            if len(found) == len(exact.names):
                return found
        try:
            # A name that is missing may be there in another case, or in bytes that are not UTF-8.
            return store.scan(folder.address)
        except PermissionError:
            return self._probe_names(folder)

    def _probe_names(self, folder: _Folder) -> list[Item]:
        probes = (folder.store.probe(folder.address, name) for name in folder.cursor.exact.names)
        return [item for item in probes if item is not None]

    def _visit(self, folder: _Folder, whole: bool) -> None:
        try:
            listed = self._items(folder)
        except (FileNotFoundError, NotADirectoryError):
            self.unsettled = True
            return
        items = {shown(item.name): item for item in listed}
        if len(items) < len(listed):
            raise InputError(
                "has a name that is not UTF-8 and another that spells it with \\x; rename one",
                path=shown(folder.path),
            )
        exact, caseless = folder.cursor.exact.among(items), folder.cursor.caseless
        if "_delta_log" in items:
            self._delta_tables.append(folder.path)
        sizes = self._read_promises(folder, items, exact, whole)
        for name in items.keys() & exact.names:
            self._present.update(self._named.get(shown(join(folder.path, name)), ()))
        for name in sorted(items):
            item, after = items[name], exact.step(name)
            if sizes is not None and name not in sizes and name not in exact.names:
                if after and name != OUTPUT_MANIFEST:
                    self._pass_over(join(folder.path, name), "is not in its folder's manifest")
            elif item.kind == FOLDER:
                self._queue(folder, item, Cursor(after, caseless.step(name.lower())))
            elif item.kind != FILE:
                self._refuse(join(folder.path, item.name), item.kind, after)
            elif after.patterns:
                self._keep(folder, item, after.patterns, sizes.get(name) if sizes else None)
            elif caseless.step(name.lower()).patterns and not is_hidden(name):
                self._missed_by_case.append(shown(join(folder.path, name)))

    def _read_promises(
        self, folder: _Folder, items: dict[str, Item], exact: Position, whole: bool
    ) -> dict[str, int] | None:
        """If this is an output folder, the sizes of its files."""
        manifest: OutputManifest | None = None
        if (item := items.get(OUTPUT_MANIFEST)) and item.kind == FILE:
            address = item.target or join(folder.address, item.name)
            manifest = read_manifest(folder.store, address, shown(folder.path))
        if manifest is None:
            return None
        for file in manifest.files:
            path, patterns = shown(join(folder.path, file.name)), exact.step(file.name).patterns
            if patterns and file.name not in items and whole and self._for_reading:
                raise InputError("is in its folder's manifest, but is not there", path=path)
            if patterns:
                self._promised[path] = _union(self._promised.get(path, patterns), patterns)
        return {file.name: file.size for file in manifest.files}

    def _queue(self, parent: _Folder, item: Item, cursor: Cursor) -> None:
        if not cursor.exact and not cursor.caseless:
            return
        path = join(parent.path, item.name)
        if item.target:
            self._pending.appendleft(_Folder(parent.store, item.target, path, cursor))
        else:
            self._pending.append(
                _Folder(parent.store, join(parent.address, item.name), path, cursor)
            )

    def _refuse(self, path: str, reason: str, position: Position) -> None:
        """Something that is no file or folder: an error if it was named, else worth a note."""
        if not position:
            return
        prefix = shown(path) + "/"
        if any(f"{named}/".startswith(prefix) for named in self._asked_beyond(path, position)):
            raise InputError(reason, path=shown(path))
        if position.patterns or "link" in reason:
            self._pass_over(path, reason)

    def _asked_beyond(self, path: str, position: Position) -> Iterable[str]:
        """The patterns that could spell out this path, without looking at all of them each time."""
        if position.names or not position.patterns:
            return self._named
        return [shown(path)] if shown(path) in self._named else []

    def _pass_over(self, path: str, reason: str) -> None:
        self._passed_over.append(f"{shown(path)} {reason}")

    def _keep(
        self, folder: _Folder, item: Item, patterns: tuple[int, ...], size: int | None
    ) -> None:
        path, address = join(folder.path, item.name), join(folder.address, item.name)
        match = _Match(folder.store, item.target or address, path, item, patterns, size)
        first = self._matches.setdefault((folder.store, address), match)
        if first is not match:
            self._merge(match, first)
        if len(self._matches) > limits.FILES_PER_JOB:
            raise InputError(
                f"the dataset has more than the limit of {limits.FILES_PER_JOB:,} files a job"
            )

    def _merge(self, alias: _Match, match: _Match) -> None:
        match.patterns = _union(match.patterns, alias.patterns)
        if alias.path != match.path:
            self._promised.pop(shown(alias.path), None)

    def _distinct(self) -> list[_Match]:
        """A link to a file that is listed anyway is the same file, to be read once."""
        kept = []
        for match in self._matches.values():
            target = match.item.target and self._matches.get((match.store, match.address))
            if target:
                self._merge(match, target)
            else:
                kept.append(match)
        return kept

    def finish(self) -> Listing:
        files: list[FileEntry] = []
        for store, group in groupby(self._distinct(), key=lambda match: match.store):
            files += self._describe(store, list(group))
        files.sort(key=lambda file: file.path)
        passed_over = sorted(set(self._passed_over))
        if len(passed_over) > _EXAMPLES:
            passed_over[_EXAMPLES:] = [f"and {len(passed_over) - _EXAMPLES:,} more"]
        missed = set(self._missed_by_case).difference(file.path for file in files)
        return Listing(
            files=files,
            present=tuple(sorted(self._present - self._starred)),
            promised=self._promised,
            missed_by_case=tuple(sorted(missed)[:_EXAMPLES]),
            passed_over=tuple(passed_over),
        )

    def _describe(self, store: Store, matches: list[_Match]) -> list[FileEntry]:
        detail = Detail.READING if self._for_reading else Detail.HOLDERS
        described = store.describe([(match.address, match.item) for match in matches], detail)
        files = []
        changed_at: dict[int, int] = {}
        for match in matches:
            try:
                facts = next(described)
            except OSError:
                with reported_as(shown(match.path)):
                    raise
            if facts is None:
                self.unsettled = True
                continue
            # A log that rotates just now is met under both names, and its predecessor under none.
            ctime = facts.stamp.ctime_ns
            self.unsettled |= changed_at.setdefault(facts.stamp.inode, ctime) != ctime
            files.append(self._entry(match, facts))
        return files

    def _refuse_table_part(self, path: str) -> None:
        for table in self._delta_tables:
            if path.endswith(".parquet") and (not table or is_within(path, table)):
                raise InputError(
                    "is a Delta Lake table, whose folder also holds rows that were deleted or "
                    "replaced; name its current files outright",
                    path=shown(table) or ".",
                )

    def _entry(self, match: _Match, facts: Facts) -> FileEntry:
        path, stamp = shown(match.path), facts.stamp
        if self._delta_tables and self._for_reading and path not in self._named:
            self._refuse_table_part(match.path)
        if self._for_reading and match.promised_size not in (None, stamp.size):
            raise InputError(
                f"has {stamp.size:,} bytes, but its folder's manifest says {match.promised_size:,}",
                path=path,
            )
        if path != match.path:
            stamp = msgspec.structs.replace(stamp, raw_path=to_bytes(match.path))
        return FileEntry(path, stamp, match.patterns, facts.blocks)
