"""A job: the parent of its map and reduce tasks. It never runs on a node itself."""

import secrets
from datetime import timedelta
from functools import cached_property
from typing import Any, Self

import msgspec
from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from mrjobs.jobs.models.fields import AnyTextField, decode
from mrjobs.protocol.results import Summary
from mrjobs.protocol.spec import JobSpec
from mrjobs.protocol.work import Failure

ACTIVE = ("queued", "running")


def new_job_id() -> str:
    return secrets.token_hex(6)


def mentioning(text: str) -> Q:
    """What a search for jobs matches, wherever it is typed."""
    named = Q(name__icontains=text) | Q(program__icontains=text)
    return named | Q(dataset__icontains=text) | Q(id__startswith=text)


class JobQuerySet(models.QuerySet["Job"]):
    def visible_to(self, user: Any) -> Self:
        return self if user.is_staff else self.filter(owner=user)

    def active(self) -> Self:
        return self.filter(state__in=ACTIVE)

    def for_lists(self) -> Self:
        """Without the columns that can be large."""
        large = ("spec_data", "plan_data", "result_data", "failure_data")
        return self.select_related("owner").defer(*large)


class Job(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    id = models.CharField(primary_key=True, max_length=12, default=new_job_id, editable=False)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="jobs")
    name = AnyTextField()
    program = AnyTextField(help_text="The script's file name, or the built-in's name.")
    dataset = AnyTextField(help_text="The first of its patterns, for lists and search.")
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    error = AnyTextField(blank=True)
    run = models.PositiveIntegerField(default=1, help_text="Goes up by one with each retry.")
    trusted = models.BooleanField(default=False, help_text="May run unconfined.")
    output = AnyTextField(blank=True, help_text="The output folder, reserved while the job runs.")
    idempotency_key = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    spec_data = models.BinaryField()
    plan_data = models.BinaryField(null=True, help_text="Set once, with the first tasks.")
    summary_data = models.BinaryField(null=True)
    result_data = models.BinaryField(null=True, help_text="The manifest of its result.")
    failure_data = models.BinaryField(null=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        permissions = [("run_script", "Can run their own scripts")]
        indexes = [
            models.Index(fields=["-created_at"]),
            models.Index(fields=["owner", "-created_at"]),
            models.Index(fields=["state", "-created_at"]),
        ]
        constraints = [
            models.CheckConstraint(
                name="job_has_ended_or_is_active",
                condition=Q(state__in=ACTIVE, finished_at=None)
                | Q(state__in=("succeeded", "failed", "cancelled"), finished_at__isnull=False),
            ),
            models.CheckConstraint(
                name="failed_job_says_why", condition=~Q(state="failed", error="")
            ),
            models.UniqueConstraint(
                name="one_job_an_idempotency_key",
                fields=["owner", "idempotency_key"],
                condition=~Q(idempotency_key=""),
            ),
            models.UniqueConstraint(
                name="one_active_job_an_output",
                fields=["output"],
                condition=Q(state__in=ACTIVE) & ~Q(output=""),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.id})"

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE

    @property
    def can_retry(self) -> bool:
        return self.state in (self.State.FAILED, self.State.CANCELLED)

    @property
    def duration(self) -> timedelta:
        return (self.finished_at or timezone.now()) - (self.started_at or self.created_at)

    @cached_property
    def spec(self) -> JobSpec:
        return msgspec.msgpack.decode(self.spec_data, type=JobSpec)

    @property
    def summary(self) -> Summary:
        return decode(self.summary_data, Summary) or Summary()

    @property
    def failure(self) -> Failure | None:
        return decode(self.failure_data, Failure)


class JobEvent(models.Model):
    """One line of a job's own log. What scripts print is kept with their attempts."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    text = AnyTextField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(self.text)


class BadRecord(models.Model):
    """A record set aside under `--max-bad-records`. Stored when the job ends, in input order."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="bad_records")
    path = AnyTextField()
    line = models.BigIntegerField()
    text = AnyTextField()
    message = AnyTextField()
    traceback = AnyTextField(blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}"
