"""A job's map and reduce children, and each run of one on a node."""

from django.db import models
from django.db.models import Q

from mrjobs.broker import node_queue
from mrjobs.jobs.models.fields import AnyTextField, decode
from mrjobs.jobs.models.job import Job
from mrjobs.protocol.work import Outcome


def task_id(job: str, stage: int, index: int) -> str:
    return f"{job}-{stage}-{index}"


class Task(models.Model):
    class Kind(models.TextChoices):
        MAP = "map"
        REDUCE = "reduce"

    class State(models.TextChoices):
        PENDING = "pending"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    id = models.CharField(primary_key=True, max_length=40, editable=False)
    job = models.ForeignKey(Job, models.CASCADE, related_name="tasks", db_index=False)
    stage = models.PositiveSmallIntegerField(help_text="An index into the job's phases.")
    index = models.PositiveIntegerField()
    kind = models.CharField(max_length=6, choices=Kind)
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    label = AnyTextField(help_text="What it reads, in words.")
    input_bytes = models.BigIntegerField(default=0)
    plan_data = models.BinaryField()

    class Meta:
        ordering = ["job_id", "stage", "index"]
        constraints = [
            models.UniqueConstraint(name="job_is_expanded_once", fields=["job", "stage", "index"]),
            models.CheckConstraint(
                name="task_state_is_known",
                condition=Q(state__in=("pending", "running", "succeeded", "failed", "cancelled")),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} task {self.index}"


class Attempt(models.Model):
    """Its id is also that of the Celery task that launched it."""

    class State(models.TextChoices):
        RUNNING = "running"
        SUCCEEDED = "succeeded"  # The one that commits its task.
        FAILED = "failed"
        LOST = "lost"  # With its node; or it had succeeded, and then its output was lost.
        CANCELLED = "cancelled"
        DISCARDED = "discarded"  # Another attempt won, or its input turned out to be another.
        HELD = "held"  # A split that ended well or badly, and waits for its start to be confirmed.

    id = models.CharField(primary_key=True, max_length=36, editable=False)
    task = models.ForeignKey(Task, models.CASCADE, related_name="attempts")
    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts", db_index=False)
    stage = models.PositiveSmallIntegerField()
    number = models.PositiveIntegerField(help_text="Counts from 1 within the task.")
    run = models.PositiveIntegerField(default=1, help_text="Which run of the job launched it.")
    # A name, not a foreign key: a job's history outlives a forgotten node.
    node = models.CharField(max_length=100)
    incarnation = models.BigIntegerField()
    slot = models.PositiveIntegerField()
    reason = AnyTextField(help_text="Why it was placed on this node.")
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True, blank=True)
    local_bytes = models.BigIntegerField(default=0)
    remote_bytes = models.BigIntegerField(default=0)
    error = AnyTextField(blank=True)
    log = AnyTextField(blank=True)
    outcome_data = models.BinaryField(null=True)

    class Meta:
        ordering = ["started_at"]
        indexes = [
            models.Index(fields=["job", "state", "started_at"]),
            models.Index(fields=["-started_at"]),
        ]
        constraints = [
            models.UniqueConstraint(
                name="one_attempt_commits", fields=["task"], condition=Q(state="succeeded")
            ),
            models.CheckConstraint(
                name="attempt_has_ended_or_runs",
                condition=Q(state="running", finished_at=None)
                | (~Q(state="running") & Q(finished_at__isnull=False)),
            ),
        ]

    def __str__(self) -> str:
        return f"attempt {self.number} of {self.task_id}"

    @property
    def queue(self) -> str:
        return node_queue(self.node)

    @property
    def outcome(self) -> Outcome | None:
        return decode(self.outcome_data, Outcome)
