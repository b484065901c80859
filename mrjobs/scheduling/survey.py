"""From a submitted job to its first tasks: find the files, inspect the script, apply the rules."""

from collections import Counter
from collections.abc import Container
from typing import NamedTuple, NoReturn

from mrjobs.protocol.messages import Inspect, Inspected
from mrjobs.protocol.work import Failure, Shape, Side
from mrjobs.scheduling import packing, sidecars
from mrjobs.scheduling.dataset import Dataset, Found
from mrjobs.scheduling.plans import JobPlan, Request, TaskPlan
from mrjobs.scheduling.questions import Questions, Unanswerable
from mrjobs.scheduling.search import Search
from mrjobs.scheduling.state import Node, World, exports_writable, objection
from mrjobs.storage.globs import Position
from mrjobs.storage.patterns import root_of
from mrjobs.storage.roots import without_credentials
from mrjobs.wording import some

Expansion = tuple[JobPlan, list[TaskPlan]]

_MOST_MISSED = 10_000


class _Selection(NamedTuple):
    dataset: Dataset
    excused: bool
    inputs: list[tuple[Found, str]]
    sides: dict[str, Side]
    files: list[Found]  # Of both.


class Survey:
    """`expand` may be called at any time: it works from the answers and the nodes as they are."""

    def __init__(self, request: Request, now: float, *, for_web: bool = False) -> None:
        self.waiting = "starting"
        self.questions = Questions(request, for_web=for_web)
        self._request = request
        self._spec = spec = request.spec
        self._deadline = now + spec.wait_for_nodes
        patterns = dict.fromkeys((*spec.patterns, *spec.sides.values()))
        self._optional = [each for each in sidecars.patterns_for(request) if each not in patterns]
        self._search = Search(self.questions, list(patterns), spec.output, optional=self._optional)
        self._inspector: Node | None = None
        self._refusals: Counter[str] = Counter()
        self._shape: Shape | None = None
        self._selection: _Selection | None = None

    def expand(self, world: World, slots: int) -> Expansion | None:
        """The plan and the first stage's tasks; None while waiting. Raises Unanswerable."""
        dataset = self._search.run(world)
        if not world.nodes:
            self._hold(world, "no node has joined")
            return None
        self._check_options(world)
        if self._has_every_node(world):  # Time spent listing or hashing is not spent waiting.
            self._deadline = world.now + self._spec.wait_for_nodes
        missed = None if dataset is None else self._missed(world, dataset)
        # The script's top level may open its side inputs, which must be listed first.
        shape = None if self._spec.sides or self._optional else self._inspect(world, {})
        if dataset is None:
            self.waiting = self._search.waiting
            return None
        if missed is None:
            return None
        chosen = self._select(world, dataset, excused=bool(missed))
        if not self._search.copies_agree(world, chosen.files):
            self.waiting = self._search.waiting
            return None
        shape = shape or self._inspect(world, chosen.sides)
        if shape is None:
            return None
        plan = self._plan(world, dataset, chosen.inputs, shape, chosen.sides, missed)
        return plan, packing.pack(chosen.inputs, self._spec, shape, slots)

    def _select(self, world: World, dataset: Dataset, *, excused: bool) -> _Selection:
        """Kept, since a job that waits is looked at again at every tick."""
        known = self._selection
        if known and known.dataset is dataset and known.excused == excused:
            return known
        self._check_matches(dataset, excused=excused)
        self._check_sides_whole(world, dataset)
        paths = self._spec.sides | sidecars.as_side(self._request, dataset)
        inputs = self._inputs(dataset)
        sides = {name: dataset.matching([path]) for name, path in paths.items()}
        files = [*(found for found, _ in inputs), *(f for each in sides.values() for f in each)]
        described = {
            name: Side(paths[name], tuple(found.file for found in each))
            for name, each in sides.items()
        }
        self._selection = _Selection(dataset, excused, inputs, described, files)
        return self._selection

    def _plan(
        self, world: World, dataset: Dataset, inputs: list[tuple[Found, str]], shape: Shape,
        sides: dict[str, Side], missed: list[str],
    ) -> JobPlan:  # fmt: skip
        notes = [*dataset.notes, *([] if inputs else ["dataset matched no files"])]
        if dataset.unmatched_hosts and not world.outside.standalone:
            hosts = some(dataset.unmatched_hosts)
            notes.append(f"no node matches these hosts, which hold blocks: {hosts}")
        by_node = Counter(node for found, _ in inputs for node in found.holders)
        return JobPlan(
            shape=shape,
            sides=sides,
            files=len(inputs),
            files_by_node=dict(sorted(by_node.items())),
            input_bytes=sum(found.size for found, _ in inputs),
            missed=tuple(missed),
            unmatched_hosts=() if world.outside.standalone else dataset.unmatched_hosts,
            notes=tuple(notes),
            output_via=self._shared_output_via(world),
        )

    def _has_every_node(self, world: World) -> bool:
        nodes = world.nodes.values()
        all_here = all(node.online or not self._search.concerns(world, node) for node in nodes)
        return all_here and any(n.works and not objection(self._request, n) for n in nodes)

    def _hold(self, world: World, why: str, advice: str = "") -> None:
        """Wait for nodes, but no longer than the job allows."""
        self.waiting = why
        if world.now >= self._deadline:
            raise Unanswerable(Failure("node", f"{why}; {advice}" if advice else why))

    def _missed(self, world: World, dataset: Dataset) -> list[str] | None:
        nodes, paths = self._search.absences(world, dataset)
        if not (nodes or paths):
            return []
        offline = f"offline, with roots that could match: {some(nodes)}" if nodes else ""
        unreachable = f"no reachable copy of {some(paths)}" if paths else ""
        why = "; ".join(filter(None, [unreachable, offline]))
        if not nodes and not self._spec.allow_missing:
            _refuse(f"{why}, which an output folder's manifest lists")
        if self._spec.allow_missing and (not nodes or world.now >= self._deadline):
            more = [f"and {len(paths) - _MOST_MISSED:,} more"] if len(paths) > _MOST_MISSED else []
            unknown = [f"whatever else {node} holds (it is offline)" for node in nodes]
            return [*paths[:_MOST_MISSED], *more, *unknown]
        advice = "start it, `mrjobs nodes forget` it, or go on without it with --allow-missing"
        self._hold(world, why, advice)
        return None

    def _check_options(self, world: World) -> None:
        output = self._spec.output
        if unknown := [name for name in self._spec.nodes if name not in world.nodes]:
            _refuse(f"--nodes names {some(unknown)}, but the nodes are {some(world.nodes, 20)}")
        if output is None:
            return
        if any(listing.output_exists for listing in self._search.listings.values()):
            _refuse(f"{without_credentials(output)} exists already, and is never overwritten")
        writers = (exports_writable(node, output) for node in world.nodes.values())
        if not (world.outside.standalone or any(writers)):
            _refuse(f"{output} is in no writable root; export one as --root NAME=DIR:rw")

    def _check_matches(self, dataset: Dataset, *, excused: bool) -> None:
        for pattern, is_missing in dataset.empty_patterns():
            if pattern in self._optional:
                continue
            shown = without_credentials(pattern)
            hints = "".join(f"; {note}" for note in dataset.notes)
            if pattern in self._spec.sides.values():
                _refuse(f"the side input {shown} has no files{hints}")
            if is_missing and not excused:
                _refuse(f"no such file or folder: {shown}{hints}")
            if len(self._spec.patterns) > 1 and not excused:
                _refuse(f"one of the patterns matches no files: {shown}{hints}")

    def _inputs(self, dataset: Dataset) -> list[tuple[Found, str]]:
        inputs = [
            (found, name)
            for name, patterns in self._spec.inputs.items()
            for found in dataset.matching(patterns)
        ]
        if (since := self._spec.modified_since) is not None:
            inputs = [
                (found, name)
                for found, name in inputs
                if any(stamp.mtime_ns >= since * 1e9 for stamp in found.copies.values())
            ]
        return sorted(inputs, key=lambda each: each[0].path)

    def _check_sides_whole(self, world: World, dataset: Dataset) -> None:
        """Whole even under --allow-missing: half a lookup table gives wrong rows, not fewer."""
        sides = self._spec.sides.values()
        absent = self._search.absences(world, dataset)[1] if sides else []
        indexes = {index for index, pattern in enumerate(dataset.patterns) if pattern in sides}
        lost = [path for path in absent if indexes.intersection(dataset.promised.get(path, ()))]
        # Only a cluster remembers paths. Elsewhere a side may hold `..`, which no glob can.
        if absent and not world.outside.standalone:
            start = Position.start(enumerate(sides))
            lost += [path for path in absent if start.enter(path).patterns]
        if lost:
            _refuse(f"no reachable copy of {lost[0]}, which is part of a side input")

    def _inspect(self, world: World, sides: dict[str, Side]) -> Shape | None:
        if self._shape:
            return self._shape
        refusals = self.questions.refusals("inspect")
        # A refusal may be the node's own fault, so the next try goes elsewhere.
        if not (self._inspector and self._inspector.online) or refusals != self._refusals:
            self._refusals = refusals
            self._inspector = self.choose_runner(world)
        if self._inspector is None:
            excuses = [
                f"{node.name}: {objection(self._request, node) or node.excuse}"
                for node in world.nodes.values()
            ]
            self._hold(world, f"no node can run this job; {some(excuses)}")
            return None
        name = self._inspector.name
        mentions = (node for side in sides.values() for file in side.files for node in file.copies)
        question = Inspect(self._request.program(sides))
        reply = self.questions.reply(
            world, "inspect", name, lambda: question, mentions, any_node=True
        )
        if not isinstance(reply, Inspected):
            self.waiting = f"loading the script on {name}"
        self._shape = reply.shape if isinstance(reply, Inspected) else None
        return self._shape

    def choose_runner(self, world: World, holders: Container[str] = ()) -> Node | None:
        """A node to load the script on; if it holds files, its runner is then warm for them."""

        def drawbacks(node: Node) -> tuple[int, ...]:
            has_roots = self._search.concerns(world, node)
            cold = node.name not in holders, node.info.local_only, not has_roots
            return self._refusals[node.name], *cold, len(node.running)

        able = [n for n in world.nodes.values() if n.works and not objection(self._request, n)]
        return min(able, key=drawbacks, default=None)

    def _shared_output_via(self, world: World) -> str | None:
        for node in world.nodes.values():
            root = root_of(self._spec.output, node.info.roots) if self._spec.output else None
            if root and root.shared and root.writable and node.online:
                return node.name
        return None


def _refuse(problem: str) -> NoReturn:
    raise Unanswerable(Failure("input", problem))
