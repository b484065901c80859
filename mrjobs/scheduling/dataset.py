"""Merges the nodes' listings into one namespace, and applies the rules for patterns and copies."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from mrjobs import limits
from mrjobs.protocol.files import Block, DataFile, Listing, Stamp
from mrjobs.protocol.work import Failure
from mrjobs.scheduling.questions import Unanswerable
from mrjobs.storage.hosts import canonical
from mrjobs.storage.patterns import is_literal
from mrjobs.wording import some

HostMatch = Callable[[Sequence[str]], str | None]


@dataclass(slots=True)
class Extent:
    """A range of a file, and the nodes that hold it."""

    start: int
    end: int
    holders: tuple[str, ...]


@dataclass(slots=True)
class Found:
    path: str
    size: int
    copies: dict[str, Stamp]
    patterns: tuple[int, ...]
    blocks: tuple[Block, ...] | None
    located: list[Extent] = field(default_factory=list)  # The blocks, once matched to nodes.

    @property
    def extents(self) -> list[Extent]:
        if self.blocks is None:
            return [Extent(0, self.size, tuple(self.copies))]
        return self.located or [Extent(0, self.size, ())]

    @property
    def shares(self) -> dict[str, int]:
        """The bytes that each node holds, most first."""
        if self.blocks is None:
            return dict.fromkeys(self.copies, self.size)
        held: Counter[str] = Counter()
        for extent in self.located:
            held.update(dict.fromkeys(extent.holders, extent.end - extent.start))
        return dict(sorted(held.items(), key=lambda share: (-share[1], share[0])))

    @property
    def holders(self) -> tuple[str, ...]:
        return tuple(self.copies if self.blocks is None else self.shares)

    @property
    def file(self) -> DataFile:
        shared = self.blocks is not None
        return DataFile(self.path, self.size, self.copies, shared, self.holders)

    @property
    def sizes_differ(self) -> bool:
        return any(stamp.size != self.size for stamp in self.copies.values())

    @property
    def needs_hashing(self) -> bool:
        return len(self.copies) > 1 and self.size > 0 and self.blocks is None


class Dataset:
    """Every file that some patterns match, in path order."""

    def __init__(self, patterns: Sequence[str], listings: Mapping[str, Listing]) -> None:
        self.patterns = patterns
        self.present = {index for listing in listings.values() for index in listing.present}
        self.files = self._merge(listings)
        self.promised = {
            path: indexes
            for listing in listings.values()
            for path, indexes in listing.promised.items()
            if path not in self.files
        }
        self.notes = _notes(listings.values())
        self.unmatched_hosts: tuple[str, ...] = ()

    def matching(self, patterns: Iterable[str]) -> list[Found]:
        chosen = set(patterns)
        indexes = {index for index, pattern in enumerate(self.patterns) if pattern in chosen}
        return [file for file in self.files.values() if not indexes.isdisjoint(file.patterns)]

    def empty_patterns(self) -> list[tuple[str, bool]]:
        """The patterns that match no file, each with whether it names a path that is not there."""
        matched = {index for file in self.files.values() for index in file.patterns}
        return [
            (pattern, is_literal(pattern) and index not in self.present)
            for index, pattern in enumerate(self.patterns)
            if index not in matched
        ]

    @property
    def replicas(self) -> set[tuple[str, ...]]:
        blocks = (block for file in self.files.values() for block in file.blocks or ())
        return {replica for block in blocks for replica in block.replicas}

    def locate_blocks(self, match: HostMatch, online: Callable[[str], bool]) -> None:
        nodes = {replica: match(replica) for replica in self.replicas}
        unmatched = {canonical(replica[0]) for replica, node in nodes.items() if node is None}
        self.unmatched_hosts = tuple(sorted(unmatched))
        for file in self.files.values():
            file.located = [
                Extent(
                    block.offset,
                    min(file.size, block.offset + block.length),
                    tuple(sorted({n for r in block.replicas if (n := nodes[r]) and online(n)})),
                )
                for block in file.blocks or ()
                if block.offset < file.size
            ]

    def _merge(self, listings: Mapping[str, Listing]) -> dict[str, Found]:
        # Where `d[1].txt` is a file's name on any node, it is not also a glob on the others.
        names = {index for index in self.present if not is_literal(self.patterns[index])}
        files: dict[str, Found] = {}
        for node in sorted(listings):
            as_globs = names.difference(listings[node].present)
            for entry in listings[node].files:
                patterns = entry.patterns
                if as_globs and not (patterns := tuple(set(patterns) - as_globs)):
                    continue
                if found := files.get(entry.path):
                    _check_same_kind(found, node, entry.blocks)
                    found.copies[node] = entry.stamp
                    found.patterns = tuple({*found.patterns, *patterns})
                else:
                    copies = {node: entry.stamp}
                    size = entry.stamp.size
                    files[entry.path] = Found(entry.path, size, copies, patterns, entry.blocks)
        if len(files) > limits.FILES_PER_JOB:
            problem = f"the dataset has {len(files):,} files; the limit is {limits.FILES_PER_JOB:,}"
            raise Unanswerable(Failure("limit", problem))
        return {path: files[path] for path in sorted(files)}


def conflict(path: str, nodes: Iterable[str]) -> Unanswerable:
    root = path.split("/")[0]
    problem = (
        f"the copies of {path} on {some(list(nodes))} differ, and one path must be one file. If "
        f"each host has its own file of that name, export it as --root '{root}/{{node}}=DIR' and "
        f"read '{root}/*/...'"
    )
    return Unanswerable(Failure("input", problem))


def _check_same_kind(found: Found, node: str, blocks: tuple[Block, ...] | None) -> None:
    if (found.blocks is None) != (blocks is None):
        raise conflict(found.path, [*found.copies, node])


def _notes(listings: Iterable[Listing]) -> list[str]:
    by_case: set[str] = set()
    passed_over: set[str] = set()
    for listing in listings:
        by_case.update(listing.missed_by_case)
        passed_over.update(listing.passed_over)
    notes = []
    if by_case:
        notes.append(f"not read, as globs are case-sensitive: {some(sorted(by_case))}")
    if passed_over:
        notes.append(f"not read: {some(sorted(passed_over))}")
    return notes
