"""Totals over a job's attempts. The database adds them up, since there may be a million."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, F, Max, Q, QuerySet, Sum

from dashboard.insight.history import History
from mrjobs.jobs.models import Attempt, Job

_SECONDS = F("ended") - F("began")


@dataclass(frozen=True)
class Share:
    """Some attempts that have a stage, node, state and way of reading in common."""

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
    history: History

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


def measure(job: Job) -> Effort:
    def shares(attempts: QuerySet[Any]) -> Iterable[Share]:
        counted = attempts.filter(Q(run=job.run) | Q(state=Attempt.State.SUCCEEDED))
        rows = counted.values("stage", "node", "state", remote=Q(remote_bytes__gt=0)).annotate(
            count=Count("*"),
            seconds=Sum(_SECONDS),
            longest=Max(_SECONDS),
            local=Sum("local_bytes"),
            fetched=Sum("remote_bytes"),
            last_slot=Max("slot"),
        )
        return (Share(**row) for row in rows)

    history = History.of(job)
    return Effort(history.gather("shares", shares), history)


def longest_attempt(effort: Effort, share: Share) -> Attempt | None:
    alike = {"stage": share.stage, "node": share.node, "state": share.state}

    def longest(attempts: QuerySet[Any]) -> list[tuple[float, str]]:
        timed = attempts.filter(**alike).annotate(seconds=_SECONDS)
        return list(timed.order_by("-seconds").values_list("seconds", "id")[:1])

    _, found = max(effort.history.gather(("longest", alike), longest), default=(0, ""))
    return Attempt.objects.filter(id=found).select_related("task").defer("task__plan_data").first()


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
