"""The attempts to show first: those that failed, were lost or still run."""

from typing import Any

from django.db.models import Case, QuerySet, When

from dashboard.insight.history import History
from mrjobs.jobs.models import Attempt

_FIRST = (Attempt.State.FAILED, Attempt.State.LOST, Attempt.State.RUNNING)
_STATES = (*_FIRST, *(state for state in Attempt.State if state not in _FIRST))
_RANK = Case(*(When(state=state, then=rank) for rank, state in enumerate(_STATES)))


def failed_first(attempts: QuerySet[Attempt], offset: int, count: int) -> list[Attempt]:
    """A state at a time, since an index has each in order, and sorting them all reads them all."""
    ids: list[str] = []
    for state in _STATES:
        alike = attempts.filter(state=state).order_by("started_at", "id")
        found = list(alike.values_list("id", flat=True)[offset : offset + count - len(ids)])
        offset = offset - alike.count() if offset and not found else 0
        ids += found
    return list(_rows(ids).defer("log"))


def that_printed(history: History, count: int) -> list[Attempt]:
    """The first of the latest run's attempts that have a log."""

    def first(attempts: QuerySet[Any]) -> QuerySet[Any, str]:
        printed = attempts.filter(run=history.job.run).exclude(log="")
        return printed.order_by(_RANK, "started_at", "id").values_list("id", flat=True)[:count]

    return list(_rows(history.gather(("printed", count), first))[:count])


def _rows(ids: list[str]) -> QuerySet[Attempt]:
    rows = Attempt.objects.filter(id__in=ids).select_related("task")
    return rows.defer("outcome_data", "task__plan_data").order_by(_RANK, "started_at", "id")
