"""Totals over a job's attempts. The database adds them up, since there may be a million."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, F, FloatField, Func, Max, Q, QuerySet, Sum, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from mrjobs.jobs.models import Attempt, Job


class Epoch(Func):
    """A time as seconds since 1970. Django's own date arithmetic calls Python for every row."""

    template = "date_part('epoch', %(expressions)s)"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "((julianday(%(expressions)s) - 2440587.5) * 86400)"
        return self.as_sql(compiler, connection, template=template, **extra)


@dataclass(frozen=True)
class Share:
    """The attempts that have a stage, node, state and way of reading in common."""

    stage: int
    node: str
    state: str
    remote: bool
    count: int
    seconds: float
    longest: float
    local: int
    fetched: int
    last_slot: int

    @property
    def size(self) -> int:
        return self.local + self.fetched


@dataclass(frozen=True)
class NodeEffort:
    name: str
    tasks: int
    seconds: float
    local: int
    fetched: int
    files: int


@dataclass(frozen=True)
class Effort:
    """Of the job's latest run, and of the work that it kept from earlier ones."""

    shares: list[Share]
    now: datetime

    def in_state(self, *states: str) -> list[Share]:
        return [share for share in self.shares if share.state in states]

    @property
    def attempts(self) -> int:
        return sum(share.count for share in self.shares)

    def by_node(self, files: dict[str, int]) -> list[NodeEffort]:
        done: dict[str, list[Share]] = {name: [] for name in files}
        for share in self.in_state(Attempt.State.SUCCEEDED):
            done.setdefault(share.node, []).append(share)
        return [_node_effort(name, done[name], files.get(name, 0)) for name in sorted(done)]


def timed(job: Job, now: datetime) -> QuerySet[Attempt, Any]:
    """The job's attempts, with `began` and `ended` in seconds. Those still running end now."""
    ended = Coalesce(Epoch("finished_at"), Value(now.timestamp()))
    return job.attempts.order_by().alias(began=Epoch("started_at"), ended=ended)


def measure(job: Job) -> Effort:
    now = timezone.now()
    attempts = timed(job, now).filter(Q(run=job.run) | Q(state=Attempt.State.SUCCEEDED))
    seconds = F("ended") - F("began")
    rows = attempts.values("stage", "node", "state", remote=Q(remote_bytes__gt=0)).annotate(
        count=Count("*"),
        seconds=Sum(seconds),
        longest=Max(seconds),
        local=Sum("local_bytes"),
        fetched=Sum("remote_bytes"),
        last_slot=Max("slot"),
    )
    return Effort([Share(**row) for row in rows], now)


def longest_attempt(job: Job, share: Share, now: datetime) -> Attempt | None:
    alike = timed(job, now).filter(stage=share.stage, node=share.node, state=share.state)
    longest = alike.order_by(F("began") - F("ended")).values("id")[:1]
    found = Attempt.objects.filter(id__in=longest).select_related("task")
    return found.defer("task__plan_data").first()


def for_table(attempts: QuerySet[Attempt], *, logs: bool) -> QuerySet[Attempt]:
    light = attempts.select_related("task").defer("outcome_data", "task__plan_data")
    return light if logs else light.defer("log")


def seconds_of(shares: Iterable[Share]) -> float:
    return sum(share.seconds for share in shares)


def _node_effort(name: str, shares: list[Share], files: int) -> NodeEffort:
    return NodeEffort(
        name,
        tasks=sum(share.count for share in shares),
        seconds=seconds_of(shares),
        local=sum(share.local for share in shares),
        fetched=sum(share.fetched for share in shares),
        files=files,
    )
