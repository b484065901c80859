"""Finds a job's files: asks every node whose roots could match, and accounts for the rest."""

from collections.abc import Sequence
from functools import partial

from mrjobs.protocol.files import Listing, RootInfo
from mrjobs.protocol.messages import Hashed, HashFiles, Listed, ListFiles
from mrjobs.protocol.work import Failure
from mrjobs.scheduling.dataset import Dataset, Found, conflict
from mrjobs.scheduling.events import ListingSeen
from mrjobs.scheduling.questions import Questions, Unanswerable
from mrjobs.scheduling.state import Node, World
from mrjobs.storage.hosts import HostMatcher
from mrjobs.storage.patterns import could_match, root_of
from mrjobs.wording import some


class Search:
    def __init__(
        self, questions: Questions, patterns: Sequence[str], output: str | None = None,
        *, optional: Sequence[str] = (), for_reading: bool = True,
    ) -> None:  # fmt: skip
        self.waiting = ""
        self.listings: dict[str, Listing] = {}
        self._questions = questions
        self._question = ListFiles(
            tuple(dict.fromkeys((*patterns, *optional))), output, for_reading
        )
        self._required = patterns
        self._roots: dict[tuple[RootInfo, ...], list[RootInfo]] = {}
        self._dataset: Dataset | None = None
        self._remembered: dict[str, list[str]] = {}
        self._checked = False
        # A waiting job asks again at every tick, which must not cost a pass over its files.
        self._absences: dict[tuple[object, ...], tuple[list[str], list[str]]] = {}
        self._doubtful: tuple[list[Found], list[str]] | None = None
        self._agreed = False

    def run(self, world: World) -> Dataset | None:
        """What the online nodes hold, once all of them have answered."""
        if not world.nodes:
            self.waiting = "no node has joined"
            return None
        self._check_roots(world)
        listings, silent = {}, []
        for node in world.nodes.values():
            if node.online and self.concerns(world, node):
                reply = self._questions.reply(world, "list", node.name, lambda: self._question)
                if isinstance(reply, Listed):
                    listings[node.name] = reply.listing
                else:
                    silent.append(node.name)
        if silent:
            self.waiting = f"listing files on {some(silent)}"
            return None
        if self._dataset is None or listings.keys() != self.listings.keys():
            self._dataset = self._merge(world, listings)
        return self._dataset

    def concerns(self, world: World, node: Node) -> bool:
        return world.outside.standalone or bool(self._relevant_roots(node))

    def absences(self, world: World, dataset: Dataset) -> tuple[list[str], list[str]]:
        """The offline nodes that hold things up, and the known files with no live copy."""
        members = tuple((n.name, n.incarnation, n.online) for n in world.nodes.values())
        if members not in self._absences:
            self._absences = {members: self._find_absences(world, dataset)}
        return self._absences[members]

    def _find_absences(self, world: World, dataset: Dataset) -> tuple[list[str], list[str]]:
        nodes, paths = [], dict.fromkeys(dataset.promised)
        online = [node for node in world.nodes.values() if node.online]
        mounted = {root for node in online for root in node.info.roots if root.shared}
        for node in world.nodes.values():
            roots = [root for root in self._relevant_roots(node) if root not in mounted]
            if node.online or not roots:
                continue
            if node.name not in self._remembered:
                last = world.outside.last_listing(node.name, self._question.patterns)
                self._remembered[node.name] = [path for path in last if root_of(path, roots)]
            lost = [path for path in self._remembered[node.name] if path not in dataset.files]
            if lost or dataset.promised or not all(root.mirror for root in roots):
                nodes.append(node.name)
                paths.update(dict.fromkeys(lost))
        return nodes, sorted(paths)

    def copies_agree(self, world: World, files: Sequence[Found]) -> bool:
        """False until every holder has hashed its replicas. Raises if any differ."""
        if self._agreed:
            return True
        doubtful, holders = self._doubtful = self._doubtful or _to_hash(files)
        digests = {}
        for node in holders:
            reply = self._questions.reply(world, "hash", node, partial(_hashing, doubtful, node))
            if isinstance(reply, Hashed):
                digests[node] = reply.digests
        if silent := [node for node in holders if node not in digests]:
            self.waiting = f"comparing copies on {some(silent)}"
            return False
        for file in doubtful:
            if len({digests[node][file.path] for node in file.copies}) > 1:
                raise conflict(file.path, file.copies)
        self._agreed = True
        return True

    def _merge(self, world: World, listings: dict[str, Listing]) -> Dataset:
        patterns = self._question.patterns
        for name in listings.keys() - self.listings.keys():
            paths = [entry.path for entry in listings[name].files]
            world.instructions.append(ListingSeen(name, patterns, paths))
        self.listings = listings
        self._questions.forget("hash")
        self._absences, self._doubtful, self._agreed = {}, None, False
        dataset = Dataset(patterns, listings)
        if replicas := dataset.replicas:
            aliases = {name: node.info.aliases for name, node in world.nodes.items()}
            matcher = HostMatcher(aliases, world.outside.host_table(), replicas)
            dataset.locate_blocks(matcher.match, world.is_online)
        return dataset

    def _relevant_roots(self, node: Node) -> list[RootInfo]:
        roots, output = node.info.roots, self._question.output
        if roots not in self._roots:
            self._roots[roots] = [
                root
                for root in roots
                if any(could_match(pattern, root.name) for pattern in self._question.patterns)
                or (output and root_of(output, [root]))
            ]
        return self._roots[roots]

    def _check_roots(self, world: World) -> None:
        if self._checked or world.outside.standalone:
            return
        self._checked = True
        names = sorted({root.name for node in world.nodes.values() for root in node.info.roots})
        known = f"the roots are {some(names, 20)}" if names else "start one with --root NAME=DIR"
        for pattern in self._required:
            if not any(could_match(pattern, name) for name in names):
                problem = f"unknown root: no node exports a folder that {pattern} could be in"
                raise Unanswerable(Failure("input", f"{problem}; {known}"))


def _to_hash(files: Sequence[Found]) -> tuple[list[Found], list[str]]:
    """The replicas that their sizes cannot tell apart, and their holders."""
    replicated = [file for file in files if len(file.copies) > 1]
    for file in replicated:
        if file.sizes_differ:
            raise conflict(file.path, file.copies)
    doubtful = [file for file in replicated if file.needs_hashing]
    return doubtful, sorted({node for file in doubtful for node in file.copies})


def _hashing(files: Sequence[Found], node: str) -> HashFiles:
    return HashFiles({file.path: file.copies[node] for file in files if node in file.copies})
