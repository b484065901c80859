"""What the API shows of the database's rows."""

from datetime import datetime
from typing import Any, Literal, TypeVar

from msgspec import Struct, defstruct
from msgspec.structs import asdict, fields

from mrjobs.jobs import models
from mrjobs.protocol.files import RootInfo
from mrjobs.protocol.messages import Vitals
from mrjobs.protocol.results import Summary
from mrjobs.protocol.work import Failure

R = TypeVar("R", bound=Struct)


def copied(record: type[R], row: object, **given: Any) -> R:
    """A record whose fields are the row's attributes of the same names, apart from those given."""
    rest = {name: getattr(row, name) for name in record.__struct_fields__ if name not in given}
    return record(**rest, **given)


# A server keeps bad records apart, so here their list would be empty whatever was skipped.
_FIGURES = {field.name: field.type for field in fields(Summary) if field.name != "bad_records"}
_Figures = defstruct("_Figures", list(_FIGURES.items()), kw_only=True)


class Job(_Figures):  # type: ignore[valid-type, misc]
    """A job's state and figures."""

    id: str
    name: str
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    error: str | None
    failure: Failure | None
    owner: str
    program: str
    dataset: str
    output: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    seconds: float


def job(row: models.Job) -> Job:
    summary = row.summary
    return copied(
        Job,
        row,
        state=str(row.state),
        error=row.error or None,
        owner=row.owner.get_username(),
        output=row.output or None,
        seconds=round(row.duration.total_seconds(), 3),
        **{name: getattr(summary, name) for name in _FIGURES},
    )


class Task(Struct):
    id: str
    kind: Literal["map", "reduce"]
    stage: int
    index: int
    state: str
    label: str
    input_bytes: int


class Attempt(Struct):
    """One run of a task on a node. `reason` says why it was placed there."""

    id: str
    task: str
    kind: Literal["map", "reduce"]
    stage: int
    index: int
    number: int
    state: str
    node: str
    queue: str
    slot: int
    reason: str
    started_at: datetime
    finished_at: datetime | None
    local_bytes: int
    remote_bytes: int
    error: str


def attempt(row: models.Attempt) -> Attempt:
    return copied(Attempt, row, task=row.task_id, kind=row.task.kind, index=row.task.index)


class BadRecord(Struct):
    path: str
    line: int
    text: str
    message: str
    traceback: str


class Node(Struct):
    """A host. `note` says why it takes no work, if it takes none."""

    name: str
    state: Literal["online", "draining", "offline"]
    note: str
    slots: int
    running: int
    queue: str
    address: str
    roots: tuple[RootInfo, ...]
    aliases: tuple[str, ...]
    local_only: bool
    confined: bool
    vitals: Vitals
    joined_at: datetime
    seen_at: datetime


def node(row: models.Node) -> Node:
    announced = {
        name: value for name, value in asdict(row.info).items() if name in Node.__struct_fields__
    }
    return copied(Node, row, state=str(row.state), **announced)


class JoinToken(Struct, omit_defaults=True):
    """Lets a host join. `token` is given once, when it is made."""

    prefix: str
    label: str
    created_at: datetime
    revoked_at: datetime | None
    token: str = ""


class Token(Struct, omit_defaults=True):
    """A personal token. `token` is given once, when it is made."""

    id: int
    prefix: str
    label: str
    created_at: datetime
    last_used_at: datetime | None
    revoked_at: datetime | None
    token: str = ""
