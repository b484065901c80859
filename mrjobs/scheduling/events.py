"""What can happen to the scheduler, and what it can ask of whoever drives it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mrjobs.protocol.messages import NodeInfo, ToCoordinator, ToNode
from mrjobs.protocol.results import ResultManifest, Summary
from mrjobs.protocol.work import Failure
from mrjobs.scheduling.plans import JobPlan, PastAttempt, Request, TaskPlan

if TYPE_CHECKING:
    from mrjobs.scheduling.state import Attempt, Job, Node, Stage, Task


@dataclass(slots=True)
class Tick:
    """Time has passed: leases, lost messages and stragglers are looked at."""


@dataclass(slots=True)
class NodeRemembered:
    """A node from the database. If it was online, it gets a fresh lease."""

    info: NodeInfo
    incarnation: int
    online: bool


@dataclass(slots=True)
class DrainRequested:
    name: str


@dataclass(slots=True)
class NodeForgotten:
    name: str


@dataclass(slots=True)
class JobSubmitted:
    request: Request


@dataclass(slots=True)
class JobResumed:
    """A job that was expanded before: by an earlier coordinator, or ahead of a retry."""

    request: Request
    plan: JobPlan
    stages: Sequence[Sequence[TaskPlan]]
    attempts: Sequence[PastAttempt] = ()


@dataclass(slots=True)
class JobStopped:
    """It was ended from outside, and that is already stored."""

    id: str


@dataclass(slots=True)
class Rebuilt:
    """Every stored job has been resumed, so it is known which slots are really free."""


Event = (
    ToCoordinator
    | Tick
    | NodeRemembered
    | DrainRequested
    | NodeForgotten
    | JobSubmitted
    | JobResumed
    | JobStopped
    | Rebuilt
)


# A driver stores all the changes that one event caused before it sends any of its messages.


@dataclass(slots=True)
class Send:
    node: str
    message: ToNode


@dataclass(slots=True)
class NodeChanged:
    node: "Node"


@dataclass(slots=True)
class ListingSeen:
    node: str
    patterns: tuple[str, ...]
    paths: list[str]


@dataclass(slots=True)
class PlanChanged:
    job: "Job"


@dataclass(slots=True)
class StageOpened:
    job: "Job"
    stage: "Stage"


@dataclass(slots=True)
class TaskChanged:
    job: "Job"
    task: "Task"


@dataclass(slots=True)
class AttemptStarted:
    job: "Job"
    attempt: "Attempt"


@dataclass(slots=True)
class AttemptChanged:
    job: "Job"
    attempt: "Attempt"
    log: str | None = None


@dataclass(slots=True)
class Noted:
    job: "Job"
    text: str


@dataclass(slots=True)
class JobEnded:
    """With a manifest if it succeeded, and a failure if not."""

    job: "Job"
    summary: Summary
    bad_records: list[Failure]
    manifest: ResultManifest | None = None
    failure: Failure | None = None


JobChange = (
    PlanChanged | StageOpened | TaskChanged | AttemptStarted | AttemptChanged | Noted | JobEnded
)
Instruction = Send | NodeChanged | ListingSeen | JobChange
