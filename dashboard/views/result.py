"""A job's result as a paged table and as a chart. Downloads are the API's."""

import math
from dataclasses import dataclass
from typing import Any

from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.views.common import Page, as_sentence, page_number, signed_in, visible_job
from mrjobs.errors import MrjobsError
from mrjobs.jobs.models import Job
from mrjobs.jobs.results import open_result

_PAGE_SIZE = 12
_COLUMNS_SHOWN = 50
_BARS = 12
_CHART_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    left: float  # In percent. Bars of negative values end at the axis.
    width: float


def table_of(job: Job, number: int) -> dict[str, Any]:
    try:
        result = open_result(job)
        total = len(result)
        last = max(math.ceil(total / _PAGE_SIZE), 1)
        number = min(number, last)
        offset = (number - 1) * _PAGE_SIZE
        rows = [row[:_COLUMNS_SHOWN] for row in result.page(offset, _PAGE_SIZE)]
        columns = result.columns
    except (MrjobsError, OSError) as error:
        return {"result_error": as_sentence(error)}
    numeric = [_are_numbers(column) for column in zip(*rows, strict=True)]
    return {
        "result": Page([list(zip(r, numeric, strict=True)) for r in rows], number, offset,
                       number < last),
        "total": total,
        "last_page": last,
        "columns": list(zip(columns, numeric, strict=False)),
        "more_columns": max(len(columns) - _COLUMNS_SHOWN, 0),
    }  # fmt: skip


@signed_in
@require_safe
def table(request: HttpRequest, job_id: str) -> HttpResponse:
    job = visible_job(request, job_id)
    context = {"job": job, **table_of(job, page_number(request))}
    return render(request, "dashboard/job/table.html", context)


@signed_in
@require_safe
def chart(request: HttpRequest, job_id: str) -> HttpResponse:
    """Fetched after the page, and kept, because the top keys take a pass over the whole result."""
    job = visible_job(request, job_id)
    try:
        top = cache.get_or_set(f"top.{job.id}", lambda: open_result(job).top(_BARS), _CHART_SECONDS)
    except (MrjobsError, OSError):
        top = None  # The table beside it gives the reason.
    return render(request, "dashboard/job/chart.html", {"bars": _bars(top or [])})


def _are_numbers(cells: tuple[Any, ...]) -> bool:
    return {type(cell) for cell in cells if cell is not None} in ({int}, {float}, {int, float})


def _bars(top: list[tuple[str, float]]) -> list[Bar]:
    drawable = [(label, value) for label, value in top if abs(value) < 1e300]
    low = min([0, *(value for _, value in drawable)])
    span = max([0, *(value for _, value in drawable)]) - low
    if len(drawable) < 2 or not span:
        return []
    return [
        Bar(label, value, 100 * (min(value, 0) - low) / span, 100 * abs(value) / span)
        for label, value in drawable
    ]
