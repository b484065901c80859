"""Writing, trying and submitting a job."""

from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect

from dashboard import scripts
from dashboard.forms.job import SCRIPT, JobForm, filled_from
from dashboard.views.common import REFUSALS, as_sentence, is_partial, query, signed_in, visible_job
from mrjobs.builtin import CATALOGUE
from mrjobs.errors import JobFailed, Unreachable
from mrjobs.jobs import inquiry, submission
from mrjobs.protocol.spec import JobSpec
from mrjobs.protocol.work import Failure

_PLANNED_TASKS_SHOWN = 50


@signed_in
@require_http_methods(["GET", "HEAD", "POST"])
def new_job(request: HttpRequest, job_id: str = "") -> HttpResponse:
    earlier = visible_job(request, job_id) if job_id else None
    spec = earlier.spec if earlier else None
    may_script = submission.may_run_scripts(request.user)
    outcome: dict[str, Any] = {}
    if request.method == "POST":
        form = JobForm(request.POST, request.FILES, earlier=spec)
        outcome = _act(request, form) if form.is_valid() else {}
    else:
        form = JobForm(initial=_initial(request, spec, may_script), earlier=spec)
    if job := outcome.get("job"):
        url = reverse("job", args=[job.id])
        return HttpResponseClientRedirect(url) if is_partial(request) else redirect(url)
    context = {"form": form, "earlier": earlier, "may_script": may_script, **outcome}
    if is_partial(request):
        # Only the errors and the outcome change, so the editor and chosen files stay as they are.
        return render(request, "dashboard/new/answer.html", context)
    examples = {example.name: example.text for example in scripts.examples()}
    context |= {"examples": scripts.examples(), "example_texts": examples}
    return render(request, "dashboard/new/page.html", context)


def _initial(request: HttpRequest, earlier: JobSpec | None, may_script: bool) -> dict[str, Any]:
    blank = {
        "program": SCRIPT if may_script else next(iter(CATALOGUE)),
        "script": scripts.STARTER,
        "script_name": "job.py",
        "datasets": query(request, "dataset"),
    }
    return blank | filled_from(earlier) if earlier else blank


def _act(request: HttpRequest, form: JobForm) -> dict[str, Any]:
    """Do what the pressed button says. Refusals go onto the form."""
    action = {"sample": _sample, "plan": _plan}.get(request.POST.get("action", ""), _submit)
    try:
        spec, uploads = form.build()
        spec = submission.admit(request.user, spec)
        return action(request.user, spec, uploads)
    except JobFailed as error:
        failure = error.failure or Failure("input", str(error))
        if failure.kind != "input" or failure.record:
            return {"failure": failure}
        form.blame(as_sentence(str(failure)), _field_at_fault(failure, spec))
        return {}
    except REFUSALS as error:
        form.blame(as_sentence(error), getattr(error, "field", ""))
        return {}


def _sample(owner: Any, spec: JobSpec, uploads: dict[str, bytes]) -> dict[str, Any]:
    sample = inquiry.sample(owner, spec, uploads)
    return {"sample": sample, "failure": sample.failure}


def _plan(owner: Any, spec: JobSpec, uploads: dict[str, bytes]) -> dict[str, Any]:
    plan = inquiry.plan(owner, spec, uploads)
    return {"plan": plan, "planned": plan.tasks[:_PLANNED_TASKS_SHOWN]}


def _submit(owner: Any, spec: JobSpec, uploads: dict[str, bytes]) -> dict[str, Any]:
    # A mistake is best shown while the form is still open. With no node to ask, the job can wait.
    with suppress(Unreachable):
        try:
            inquiry.plan(owner, spec, uploads)
        except JobFailed as error:
            if error.failure is None or error.failure.kind in ("script", "input"):
                raise
    return {"job": submission.submit(owner, spec, uploads)[0]}


def _field_at_fault(failure: Failure, spec: JobSpec) -> str:
    """A failure names no option, so this goes by how the survey's refusals begin."""
    openings = {"--nodes": "nodes", "the side input": "sides"}
    openings |= {f"{spec.output} ": "output"} if spec.output else {}
    named = (field for start, field in openings.items() if failure.message.startswith(start))
    return next(named, "datasets")
