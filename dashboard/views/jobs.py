"""The list of jobs, and what can be done to one."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from dashboard.views.common import (
    is_partial,
    page_number,
    paged,
    query,
    refusal_as_message,
    signed_in,
    user_of,
    visible_job,
)
from mrjobs.jobs import lifecycle
from mrjobs.jobs.models import Job
from mrjobs.jobs.models.job import mentioning

_PAGE_SIZE = 30


@signed_in
@require_safe
def jobs(request: HttpRequest) -> HttpResponse:
    found = Job.objects.visible_to(request.user).for_lists().defer("error")
    search, state, mine = (query(request, name).strip() for name in ("q", "state", "mine"))
    if search:
        found = found.filter(mentioning(search))
    if state:
        found = found.filter(state=state)
    if mine:
        found = found.filter(owner=user_of(request))
    page = paged(found, page_number(request), _PAGE_SIZE)
    context = {
        "page": page,
        "rows": [(job, job.summary) for job in page.rows],
        "busy": any(job.is_active for job in page.rows),
        "narrowed": bool(search or state or mine or page.number > 1),
        "states": Job.State.choices,
    }
    template = "dashboard/parts/jobs.html" if is_partial(request) else "dashboard/jobs.html"
    return render(request, template, context)


@signed_in
@require_POST
def cancel(request: HttpRequest, job_id: str) -> HttpResponse:
    with refusal_as_message(request):
        lifecycle.cancel(visible_job(request, job_id), by=request.user.get_username())
    return redirect("job", job_id)


@signed_in
@require_POST
def retry(request: HttpRequest, job_id: str) -> HttpResponse:
    with refusal_as_message(request):
        lifecycle.retry(visible_job(request, job_id), by=request.user.get_username())
    return redirect("job", job_id)


@signed_in
@require_POST
def delete(request: HttpRequest, job_id: str) -> HttpResponse:
    job = visible_job(request, job_id)
    with refusal_as_message(request):
        lifecycle.delete(job)
        messages.success(request, f"Deleted {job}.")
        return redirect("jobs")
    return redirect("job", job_id)
