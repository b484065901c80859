"""Reads the database into the scheduler's terms."""

import secrets
import time
import uuid
from collections.abc import Iterator

import msgspec
from django.conf import settings

from mrjobs import builtin
from mrjobs.jobs import listings
from mrjobs.jobs.models import Job, Node
from mrjobs.jobs.models.fields import decode
from mrjobs.protocol.work import Outcome
from mrjobs.scheduling.events import JobResumed, JobSubmitted, NodeRemembered
from mrjobs.scheduling.plans import JobPlan, PastAttempt, Request, TaskPlan
from mrjobs.scheduling.state import Surroundings
from mrjobs.storage.hosts import HostTable


def new_id() -> str:
    """A version 7 UUID, which begins with the time.

    Random ids would scatter over the attempts' index, so that each costs more to store as it grows.
    """
    millis = time.time_ns() // 1_000_000
    marks = 7 << 76 | 2 << 62  # The version and the variant.
    noise = secrets.randbits(12) << 64 | secrets.randbits(62)
    return str(uuid.UUID(int=millis << 80 | marks | noise))


def surroundings() -> Surroundings:
    return Surroundings(
        new_id=new_id,
        lease=settings.MRJOBS_LEASE_SECONDS,
        host_table=HostTable.load,
        last_listing=listings.recall,
    )


def known_nodes() -> list[NodeRemembered]:
    return [
        NodeRemembered(node.info, node.incarnation, node.state != Node.State.OFFLINE)
        for node in Node.objects.all()
    ]


def request_of(job: Job) -> Request:
    reads_sidecar = builtin.reads_sidecar(job.spec)
    return Request(job.id, job.spec, str(job.owner_id), job.trusted, job.run, reads_sidecar)


def arrival(job: Job) -> JobSubmitted | JobResumed:
    """A job is expanded once: with a stored plan it is resumed, never listed again."""
    plan = decode(job.plan_data, JobPlan)
    if plan is None:
        return JobSubmitted(request_of(job))
    stages: list[list[TaskPlan]] = [[]]
    for stage, data in job.tasks.values_list("stage", "plan_data").iterator():
        if stage == len(stages):
            stages.append([])
        stages[stage].append(msgspec.msgpack.decode(data, type=TaskPlan))
    return JobResumed(request_of(job), plan, stages, list(_past_attempts(job)))


def _past_attempts(job: Job) -> Iterator[PastAttempt]:
    columns = ("id", "stage", "number", "run", "node", "incarnation", "slot", "state")
    rows = job.attempts.values(*columns, "task__index", "started_at", "finished_at", "outcome_data")
    for row in rows.iterator():
        finished = row["finished_at"]
        yield PastAttempt(
            **{name: row[name] for name in columns},
            index=row["task__index"],
            started=row["started_at"].timestamp(),
            finished=finished.timestamp() if finished else None,
            outcome=decode(row["outcome_data"], Outcome),
        )
