"""The scheduler's memory. A cache of the database; `ledger` changes the states of its tasks."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from mrjobs.limits import MB
from mrjobs.protocol.messages import NodeInfo, ToNode, Vitals
from mrjobs.protocol.work import Failure, Outcome, Program, Source
from mrjobs.scheduling.events import Instruction, Noted, Send
from mrjobs.scheduling.faults import working_on
from mrjobs.scheduling.plans import AttemptState, JobPlan, Request, TaskPlan
from mrjobs.scheduling.totals import Totals
from mrjobs.storage.hosts import HostTable
from mrjobs.storage.patterns import root_of

if TYPE_CHECKING:
    from mrjobs.scheduling.backlog import Backlog
    from mrjobs.scheduling.publishing import Publication
    from mrjobs.scheduling.survey import Survey

TaskState = Literal["new", "pending", "delayed", "running", "succeeded", "skipped", "failed"]
NOBODY: frozenset[str] = frozenset()


@dataclass(slots=True, eq=False)
class Node:
    info: NodeInfo
    incarnation: int
    online: bool = False
    has_left: bool = False  # This incarnation said goodbye, so a late heartbeat means nothing.
    heard_at: float = 0.0
    overdue: bool = False  # It has missed a few heartbeats, so gets nothing new for now.
    vitals: Vitals = field(default_factory=Vitals)
    paused: str = ""
    draining: bool = False
    drained_at: float | None = None
    strikes: int = 0
    rests: int = 0
    resting_until: float = 0.0
    unreachable_until: float = 0.0
    running: dict[str, "Attempt"] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def works(self) -> bool:
        resting = self.draining or self.paused or self.resting_until
        return self.online and not resting and self.info.slots > 0

    @property
    def serves(self) -> bool:
        """Whether other nodes can expect to read from it."""
        return self.online and not self.unreachable_until

    @property
    def has_room(self) -> bool:
        return len(self.running) < self.info.slots and not self.overdue

    @property
    def excuse(self) -> str:
        """Why it takes no work."""
        if not self.online:
            return "offline"
        if self.draining:
            return "draining"
        if self.resting_until:
            return "resting after repeated failures"
        return self.paused or ("" if self.info.slots else "it has no slots")


@dataclass(slots=True, eq=False)
class Attempt:
    id: str
    task: "Task"
    number: int
    node: str
    incarnation: int
    slot: int
    reason: str
    started: float
    sent: float
    exact: bool = False  # It was told where its split starts.
    state: AttemptState = "running"
    finished: float | None = None
    progress: float = 0.0
    outcome: Outcome | None = None
    error: str = ""

    @property
    def local_bytes(self) -> int:
        plan = self.task.plan
        return plan.size if self.outcome and self.outcome.reused else plan.shares.get(self.node, 0)

    @property
    def remote_bytes(self) -> int:
        plan = self.task.plan
        return plan.size - self.local_bytes if plan.pieces else 0


@dataclass(slots=True, eq=False)
class Task:
    stage: "Stage"
    index: int
    plan: TaskPlan
    holders: tuple[str, ...]  # The nodes that hold most of it.
    state: TaskState = "new"
    attempts: int = 0
    failures: int = 0
    running: tuple[Attempt, ...] = ()
    held: Attempt | None = None
    # The attempt whose figures count and whose output later stages read. It stays here after
    # that output is lost, so that a re-run can be compared with it.
    last: Attempt | None = None
    failed: bool = False
    skipped: bool = False
    delayed: bool = False
    backed_up: bool = False
    avoid: frozenset[str] = NOBODY  # Where it has failed.
    non_keepers: frozenset[str] = NOBODY  # All nodes but the one that may have kept its output.
    shun: frozenset[str] = NOBODY  # One of those two, for as long as there is elsewhere to go.
    key: int | None = None  # Equal in jobs that can reuse each other's output.
    # For one split of a file:
    is_split: bool = False
    following: "Task | None" = None
    start: int | None = 0  # Where the split before it ended, once that is known.
    lines_before: int = 0
    misread: bool = False  # Its guess at the start was wrong.

    def __str__(self) -> str:
        return f"{'map' if self.plan.pieces else 'reduce'} task {self.index}"

    @property
    def ranks(self) -> tuple[int, ...]:
        return tuple(piece.rank for piece in self.plan.pieces) or (self.index,)


@dataclass(slots=True, eq=False)
class Stage:
    job: "Job"
    index: int
    reads_dataset: bool
    final: bool
    backlog: "Backlog" = field(init=False)
    tasks: list[Task] = field(default_factory=list)
    unfinished: int = 0
    weight: int = 0
    totals: Totals = field(default_factory=Totals)
    outputs_on: dict[str, dict[Task, None]] = field(default_factory=dict)
    sources: tuple[Source, ...] | None = None  # Its outputs, gathered on first use.
    source_nodes: frozenset[str] = NOBODY
    pinned: str = ""  # The one node that can read all of its input.

    @property
    def before(self) -> "Stage | None":
        return self.job.stages[self.index - 1] if self.index else None

    @property
    def writes_output(self) -> bool:
        return self.final and self.job.program.output is not None

    def accepts(self, node: Node) -> bool:
        return node.works and not self.objection(node)

    def objection(self, node: Node) -> str:
        """Why this stage's tasks may not run on a node, whatever state it is in."""
        job = self.job
        if node.info.local_only and not self.reads_dataset:
            return "it is --local-only"
        if self.pinned and self.pinned != node.name:
            return f"it cannot reach {self.pinned}"
        if self.final and job.output_on_nodes and not exports_writable(node, job.program.output):
            return f"it has no :rw root for {job.program.output}"
        return objection(job.request, node)


@dataclass(slots=True, eq=False)
class Job:
    request: Request
    submitted: float
    survey: "Survey | None" = None
    plan: JobPlan = field(init=False)
    program: Program = field(init=False)
    output_on_nodes: bool = False  # Its final tasks leave their files on their own nodes.
    stages: list[Stage] = field(default_factory=list)
    current: Stage | None = None  # The one stage whose tasks may start.
    running: dict[str, Attempt] = field(default_factory=dict)
    delayed: dict[Task, float] = field(default_factory=dict)
    bad_records: dict[Task, tuple[Failure, ...]] = field(default_factory=dict)
    counter_names: set[str] = field(default_factory=set)
    missed: dict[str, None] = field(default_factory=dict)
    nodes: set[str] = field(default_factory=set)  # Those that may have scratch data of it.
    stuck_since: float | None = None
    publication: "Publication | None" = None
    ended: bool = False

    @property
    def id(self) -> str:
        return self.request.id

    def in_hand(self) -> AbstractContextManager[None]:
        """An unexpected error inside this block is put down to this job."""
        return working_on(self.request.id, self.request.run)


def objection(request: Request, node: Node) -> str:
    if request.spec.nodes and node.name not in request.spec.nodes:
        return "it is not among --nodes"
    if not (request.trusted or node.info.confined):
        return "it cannot confine scripts, so it runs only administrators'"
    return ""


def exports_writable(node: Node, folder: str | None) -> bool:
    root = root_of(folder, node.info.roots) if folder else None
    return bool(root and root.writable)


@dataclass(slots=True, kw_only=True)
class Surroundings:
    """What the scheduler needs from outside, handed in so that it does no I/O itself."""

    new_id: Callable[[], str]
    lease: float = float("inf")
    standalone: bool = False  # One node that sees every path: there are no roots.
    host_table: Callable[[], HostTable] = HostTable.parse
    # The paths that a node held, when last asked, of some patterns.
    last_listing: Callable[[str, Sequence[str]], list[str]] = lambda node, patterns: []


@dataclass(slots=True, eq=False)
class World:
    outside: Surroundings
    now: float = 0.0
    nodes: dict[str, Node] = field(default_factory=dict)
    jobs: dict[str, Job] = field(default_factory=dict)
    running: dict[str, Attempt] = field(default_factory=dict)
    # Bytes a second between nodes. The first guess is low: a needless wait costs less than a
    # needless transfer over a slow link.
    bandwidth: float = 10.0 * MB
    keepers: OrderedDict[int, str] = field(default_factory=OrderedDict)
    # Set while one event is handled.
    instructions: list[Instruction] = field(default_factory=list)
    freed: dict[str, None] = field(default_factory=dict)
    new_work: bool = False

    def send(self, node: str, message: ToNode) -> None:
        self.instructions.append(Send(node, message))

    def note(self, job: Job, text: str) -> None:
        self.instructions.append(Noted(job, text))

    def addresses(self, names: Iterable[str]) -> dict[str, str]:
        nodes = self.nodes
        return {name: nodes[name].info.address for name in names if name in nodes}

    def is_online(self, name: str) -> bool:
        return name in self.nodes and self.nodes[name].online
