"""The job page, and the pages for what does not fit on it."""

from contextlib import suppress
from itertools import groupby

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe
from django_htmx.http import HTMX_STOP_POLLING

from dashboard import scripts
from dashboard.forms.options import describe
from dashboard.insight import timeline
from dashboard.insight.attempts import failed_first, that_printed
from dashboard.insight.effort import measure
from dashboard.insight.verdict import judge
from dashboard.views.common import (
    Page,
    as_sentence,
    is_partial,
    page_number,
    paged,
    query,
    signed_in,
    visible_job,
)
from dashboard.views.result import table_of
from mrjobs.jobs import inquiry
from mrjobs.jobs.models import Attempt, Job
from mrjobs.jobs.submission import Conflict
from mrjobs.protocol.results import Summary

_ATTEMPTS_SHOWN = 8
_EVENTS_SHOWN = 50
_LOGS_SHOWN = 5
_PAGE_SIZE = 50
_LARGE_JOB_ATTEMPTS = 2000


@signed_in
@require_safe
def job(request: HttpRequest, job_id: str) -> HttpResponse:
    job = visible_job(request, job_id)
    effort = measure(job)
    summary = job.summary
    read_bytes = summary.local_bytes + summary.remote_bytes
    context = {
        "job": job,
        "summary": summary,
        "verdict": judge(job, effort),
        "can_replay": _can_replay(job),
        "nodes": effort.by_node(summary.files_by_node),
        "read_bytes": read_bytes,
        "local_share": summary.local_bytes / (read_bytes or 1),
        "notes": _notes(summary),
        "timeline": timeline.draw(job, effort) if effort.shares else None,
        "counters": sorted(summary.counters.items()),
        "attempts": _attempts_page(job.attempts.all(), 1, _ATTEMPTS_SHOWN),
        "events": list(job.events.reverse()[:_EVENTS_SHOWN])[::-1],
        "printed": paged(that_printed(effort.history, _LOGS_SHOWN + 1), 1, _LOGS_SHOWN),
        "interval": _interval(job, effort.attempts),
        **(table_of(job, page_number(request)) if job.state == Job.State.SUCCEEDED else {}),
    }
    if is_partial(request):
        status = 200 if job.is_active else HTMX_STOP_POLLING
        return render(request, "dashboard/job/update.html", context, status=status)
    context |= {"script": scripts.text_of(job.spec), "options": describe(job.spec)}
    return render(request, "dashboard/job/page.html", context)


@signed_in
@require_safe
def attempts(request: HttpRequest, job_id: str) -> HttpResponse:
    job = visible_job(request, job_id)
    filters = {name: query(request, name) for name in ("state", "node") if query(request, name)}
    page = _attempts_page(job.attempts.filter(**filters), page_number(request), _PAGE_SIZE)
    context = {"job": job, "attempts": page, "states": Attempt.State.choices}
    return render(request, "dashboard/job/attempts.html", context)


@signed_in
@require_safe
def attempt(request: HttpRequest, job_id: str, attempt_id: str) -> HttpResponse:
    job = visible_job(request, job_id)
    found = job.attempts.select_related("task").defer("task__plan_data")
    attempt = get_object_or_404(found, id=attempt_id)
    outcome = attempt.outcome
    counters = sorted(outcome.counters.items()) if outcome else []
    context = {"job": job, "attempt": attempt, "outcome": outcome, "counters": counters}
    return render(request, "dashboard/job/attempt.html", context)


@signed_in
@require_safe
def bad_records(request: HttpRequest, job_id: str) -> HttpResponse:
    job = visible_job(request, job_id)
    page = paged(job.bad_records.all(), page_number(request), _PAGE_SIZE)
    return render(request, "dashboard/job/bad_records.html", {"job": job, "page": page})


def _attempts_page(attempts: QuerySet[Attempt], number: int, size: int) -> Page:
    offset = (number - 1) * size
    found = failed_first(attempts, offset, size + 1)
    # Attempts that were launched together read best in their tasks' order.
    rows = [
        attempt
        for _, together in groupby(found[:size], lambda each: (each.state, each.started_at))
        for attempt in sorted(together, key=lambda each: each.task.index)
    ]
    return Page(rows, number, offset, len(found) > size)


def _can_replay(job: Job) -> bool:
    if job.failure and job.failure.kind in ("script", "input"):
        with suppress(Conflict):
            return bool(inquiry.failed_work(job))
    return False


def _notes(summary: Summary) -> list[str]:
    """Without the one about unmatched hosts, of which the page says more."""
    hosts = ", ".join(summary.unmatched_hosts[:3])
    return [as_sentence(note) for note in summary.notes if not (hosts and f": {hosts}" in note)]


def _interval(job: Job, attempts: int) -> str:
    """Most jobs end within moments. One that is large should not be slowed by being watched."""
    if attempts > _LARGE_JOB_ATTEMPTS:
        return "3s"
    return "400ms" if job.duration.total_seconds() < 3 else "1s"
