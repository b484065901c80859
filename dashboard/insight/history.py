"""A job's attempts, read so that a page need not go through all of them at every update.

A large job is cut into periods, by when its attempts started. What a query finds among a period's
ended attempts is cached under their number in each state, which an index alone gives.
"""

import hashlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, Self, TypeVar

from django.core.cache import cache
from django.db.models import Count, FloatField, Func, Min, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from mrjobs.jobs.models import Attempt, Job

T = TypeVar("T")

FEW_ATTEMPTS = 2000
_MOST_PERIODS = 16
_KEPT_SECONDS = 24 * 3600
_ENDED = [state for state in Attempt.State.values if state != Attempt.State.RUNNING]


class Epoch(Func):
    """A time as seconds since 1970. Django's own date arithmetic calls Python for every row."""

    template = "date_part('epoch', %(expressions)s)"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        template = "((julianday(%(expressions)s) - 2440587.5) * 86400)"
        return self.as_sql(compiler, connection, template=template, **extra)


@dataclass(frozen=True)
class _Part:
    attempts: Q
    version: object = None  # Changes whenever they do. None if they are not worth keeping.


@dataclass(frozen=True)
class History:
    job: Job
    now: datetime
    start: datetime  # Of the latest run.
    seconds: float  # From then until its end, or until now.
    _parts: list[_Part]

    @classmethod
    def of(cls, job: Job) -> Self:
        now, start = timezone.now(), _start_of_run(job)
        seconds = max(((job.finished_at or now) - start).total_seconds(), 0.001)
        is_large = job.attempts.order_by()[FEW_ATTEMPTS:].exists()
        parts = _periods(job, start, seconds) if is_large else [_Part(Q())]
        return cls(job, now, start, seconds, parts)

    def gather(self, name: object, query: Callable[[QuerySet[Any]], Iterable[T]]) -> list[T]:
        """The rows that `query` gives for each part, oldest first. `name` tells queries apart.

        It may use `began` and `ended`, which are in seconds. Attempts that still run end now.
        """
        ended = Coalesce(Epoch("finished_at"), Value(self.now.timestamp()))
        timed = self.job.attempts.order_by().alias(began=Epoch("started_at"), ended=ended)
        rows: list[T] = []
        for part in self._parts:
            key = _key(self.job, name, self.start, part.version) if part.version else None
            found = cache.get(key) if key else None
            if found is None:
                found = list(query(timed.filter(part.attempts)))
                if key:
                    cache.set(key, found, _KEPT_SECONDS)
            rows += found
        return rows


def steady_step(seconds: float) -> float:
    """The next power of two, so that a step stays the same while a job goes on."""
    return 2.0 ** math.ceil(math.log2(seconds))


def _start_of_run(job: Job) -> datetime:
    submitted = job.started_at or job.created_at
    if job.run == 1:
        return submitted
    # Leave out the wait for someone to press Retry.
    key = _key(job, "start")
    first: datetime | None = cache.get(key)
    if first is None:
        first = job.attempts.filter(run=job.run).aggregate(first=Min("started_at"))["first"]
        cache.set(key, first, _KEPT_SECONDS)
    return first or submitted


def _periods(job: Job, start: datetime, seconds: float) -> list[_Part]:
    step = steady_step(seconds / _MOST_PERIODS)
    cuts = [start + timedelta(seconds=step * n) for n in range(1, math.ceil(seconds / step))]
    periods = (_period(job, since, until) for since, until in pairwise([None, *cuts, None]))
    return [*filter(None, periods), _Part(Q(state=Attempt.State.RUNNING))]


def _period(job: Job, since: datetime | None, until: datetime | None) -> _Part | None:
    attempts = Q(state__in=_ENDED)
    attempts &= Q(started_at__gte=since) if since else Q()
    attempts &= Q(started_at__lt=until) if until else Q()
    by_state: Any = job.attempts.filter(attempts).order_by("state").values_list("state")
    counts = dict(by_state.annotate(count=Count("*")))
    # Only a lost attempt can return to an earlier state, and so trade places with another.
    lost = job.attempts.filter(attempts, state=Attempt.State.LOST).values_list("id", flat=True)
    version = (since, until, counts, sorted(lost) if Attempt.State.LOST in counts else [])
    return _Part(attempts, version) if counts else None


def _key(job: Job, *about: object) -> str:
    return f"history.{job.id}.{job.run}.{hashlib.sha256(repr(about).encode()).hexdigest()}"
