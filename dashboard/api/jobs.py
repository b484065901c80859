"""Submitting, listing, following and acting on jobs."""

import re
from functools import partial

import django_filters as filters
from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.urls import reverse
from drf_spectacular.utils import OpenApiExample, OpenApiParameter
from msgspec.structs import replace
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api import downloads, records
from dashboard.api.base import Endpoint, Waiting, awaited
from dashboard.api.schema import describe
from dashboard.api.submissions import ATTACHED_BYTES, BODIES, read_submission
from mrjobs import builtin
from mrjobs.errors import UsageError
from mrjobs.jobs import health, lifecycle, results, store, submission
from mrjobs.jobs.models import Attempt, Job, Task
from mrjobs.jobs.models.job import mentioning
from mrjobs.protocol.spec import JobSpec
from mrjobs.text import printable

_KEY_HEADER = "Idempotency-Key"
_EXAMPLE = {"builtin": "wordcount", "datasets": ["texts/*.txt"]}


class JobFilter(filters.FilterSet):  # type: ignore[misc]
    state = filters.MultipleChoiceFilter(choices=Job.State.choices, distinct=False)
    owner = filters.CharFilter("owner__username")
    program = filters.CharFilter(label="A script's file name, or a built-in's name.")
    since = filters.IsoDateTimeFilter("created_at", "gte", label="Submitted at or after this.")
    search = filters.CharFilter(
        method="holding",
        max_length=500,
        label="Part of a name, program or dataset, or the start of an id.",
    )

    def holding(self, jobs: QuerySet[Job], name: str, text: str) -> QuerySet[Job]:
        return jobs.filter(mentioning(text))


class Jobs(Endpoint):
    queryset = Job.objects.select_related("owner").defer("spec_data", "plan_data")
    filterset_class = JobFilter
    upload_bytes = ATTACHED_BYTES

    @describe("list_jobs", records.Job, paged=True)
    def get(self, request: Request) -> Response:
        """Your jobs, newest first. Staff see everyone's."""
        return self.page(self.queryset.visible_to(self.user), records.job)

    @describe(
        "submit_job",
        records.Job,
        status=(200, 201),
        query=Waiting,
        body=BODIES,
        parameters=[
            OpenApiParameter(
                _KEY_HEADER,
                location="header",
                description="A repeat with the same key returns the first job, with status 200.",
            )
        ],
        examples=[OpenApiExample("Count words", _EXAMPLE, request_only=True)],
    )
    def post(self, request: Request) -> Response:
        """Submit a job."""
        seconds = self.query(Waiting).wait
        key = request.headers.get(_KEY_HEADER, "")
        if not re.fullmatch(r"[ -~]{0,200}", key):
            raise UsageError("an idempotency key is at most 200 ASCII characters", _KEY_HEADER)
        job, is_new = submission.submit(self.user, *read_submission(request), key)
        return Response(
            records.job(awaited(job, seconds)),
            status=201 if is_new else 200,
            headers={"Location": reverse("api:job", args=[job.id])},
        )


class OneJob(Endpoint):
    @describe("get_job", records.Job, query=Waiting)
    def get(self, request: Request, job_id: str) -> Response:
        """A job's state, progress and figures."""
        job = awaited(self.job(), self.query(Waiting).wait)
        shown = records.job(job)
        if job.is_active and not health.coordinator_is_alive():
            shown = replace(shown, waiting="the coordinator is not running")
        return Response(shown)

    @describe("delete_job", status=204)
    def delete(self, request: Request, job_id: str) -> Response:
        """Delete a job that has ended, with its result. An output folder stays."""
        lifecycle.delete(self.job())
        return Response(status=204)


class Cancel(Endpoint):
    @describe("cancel_job", records.Job)
    def post(self, request: Request, job_id: str) -> Response:
        """Stop a job and its running tasks."""
        job = self.job()
        lifecycle.cancel(job, self.user.get_username())
        return Response(records.job(job))


class Retry(Endpoint):
    @describe("retry_job", records.Job)
    def post(self, request: Request, job_id: str) -> Response:
        """Resume a failed or cancelled job from the tasks that finished."""
        job = self.job()
        lifecycle.retry(job, self.user.get_username())
        return Response(records.job(job))


class Tasks(Endpoint):
    queryset = Task.objects.defer("plan_data")
    filterset_fields = ["state", "kind", "stage"]

    @describe("list_tasks", records.Task, paged=True)
    def get(self, request: Request, job_id: str) -> Response:
        """A job's map and reduce tasks, in order."""
        tasks = self.queryset.filter(job=self.job())
        return self.page(tasks, partial(records.copied, records.Task))


class AttemptFilter(filters.FilterSet):  # type: ignore[misc]
    task = filters.CharFilter("task_id")

    class Meta:
        model = Attempt
        fields = ["state", "node", "stage"]


class Attempts(Endpoint):
    queryset = Attempt.objects.select_related("task").defer(
        "log", "outcome_data", "task__plan_data"
    )
    filterset_class = AttemptFilter

    @describe("list_attempts", records.Attempt, paged=True)
    def get(self, request: Request, job_id: str) -> Response:
        """Every run of a job's tasks, oldest first."""
        attempts = self.queryset.filter(job=self.job()).order_by("started_at", "id")
        return self.page(attempts, records.attempt)


class Logs(Endpoint):
    @describe("get_logs", "text/plain")
    def get(self, request: Request, job_id: str) -> HttpResponseBase:
        """The job's log, then what each attempt printed. Control codes are spelt out."""
        lines = (f"{printable(line)}\n".encode() for line in results.log_lines(self.job()))
        return downloads.send(lines, downloads.TEXT)


class Spec(Endpoint):
    @describe("get_spec", JobSpec)
    def get(self, request: Request, job_id: str) -> Response:
        """The datasets and options that the job was submitted with. `args` is JSON text."""
        return Response(self.job().spec)


class Script(Endpoint):
    @describe("get_script", "text/plain")
    def get(self, request: Request, job_id: str) -> HttpResponseBase:
        """The job's script, or the built-in's."""
        spec = self.job().spec
        text = store.read_upload(spec.script) if spec.script else builtin.source(spec.builtin or "")
        return downloads.send([text], downloads.TEXT)
