"""Stores what the scheduler changed, in one transaction for each job and event."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from typing import Any

from django.db import connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone

from mrjobs.jobs import lifecycle, results, rows
from mrjobs.jobs.models import Attempt, BadRecord, Job, JobEvent, Node, Task
from mrjobs.jobs.models.fields import encode
from mrjobs.jobs.models.task import task_id
from mrjobs.protocol.work import Failure
from mrjobs.scheduling import events, state

_TASK_STATES = {"delayed": "pending", "new": "pending", "skipped": "cancelled"}
_ERROR_LENGTH = 20_000


def flush_lazily(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """For the coordinator's connections: a step that a power cut undoes is only done again."""
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA synchronous=NORMAL")


def record_node(node: state.Node) -> None:
    live = Node.State.DRAINING if node.draining else Node.State.ONLINE
    changes = {
        "state": live if node.online else Node.State.OFFLINE,
        "note": node.excuse if node.online and not node.draining else "",
        "running": len(node.running),
        "seen_at": _moment(node.heard_at),
        "vitals_data": encode(node.vitals),
    }
    rows.update(Node, changes, {"name": node.name})


def record_job(job: state.Job, changes: Sequence[events.JobChange]) -> bool:
    """False, with nothing stored, if this run of the job was ended from outside meanwhile."""
    ending = next((change for change in changes if isinstance(change, events.JobEnded)), None)
    with _flushed_to_disk() if ending else nullcontext(), transaction.atomic():
        if not _claim(job, changes):
            return False
        for change in changes:
            if isinstance(change, events.StageOpened):
                rows.insert(Task, map(_new_task, change.stage.tasks))
        for task in {change.task for change in changes if isinstance(change, events.TaskChanged)}:
            stored = _TASK_STATES.get(task.state, task.state)
            rows.update(Task, {"state": stored}, {"id": _id_of(task)})
        _store_attempts(changes)
        notes = (change.text for change in changes if isinstance(change, events.Noted))
        rows.insert(JobEvent, ({"job": job.id, "at": timezone.now(), "text": t} for t in notes))
        if ending:
            _end(job, ending)
    if ending and ending.manifest:
        results.drop_other_parts(job.id, ending.manifest)
    return True


def mark_running(job_id: str, run: int) -> None:
    rows.update(Job, {"state": Job.State.RUNNING}, lifecycle.this_run(job_id, run))


@contextmanager
def _flushed_to_disk() -> Iterator[None]:
    """Unlike its steps, a job's end is a promise."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA synchronous=FULL")
        try:
            yield
        finally:
            flush_lazily(connection)


def _claim(job: state.Job, changes: Sequence[events.JobChange]) -> bool:
    """Write to the job's row, so that a cancel comes wholly before these changes or after."""
    fields: dict[str, Any] = {"run": job.request.run}
    if any(isinstance(change, events.PlanChanged) for change in changes):
        fields |= {"state": Job.State.RUNNING, "plan_data": encode(job.plan)}
    if any(isinstance(c, events.StageOpened) and not c.stage.index for c in changes):
        fields["started_at"] = _moment(job.submitted)
    return bool(rows.update(Job, fields, lifecycle.this_run(job.id, job.request.run)))


def _store_attempts(changes: Sequence[events.JobChange]) -> None:
    started = (change.attempt for change in changes if isinstance(change, events.AttemptStarted))
    rows.insert(Attempt, map(_new_attempt, started))
    logs: dict[state.Attempt, str | None] = {}
    for change in changes:
        if isinstance(change, events.AttemptChanged):
            logs[change.attempt] = change.log or logs.get(change.attempt)
    # Only one attempt of a task may be committed, so any that gives way is written first.
    for attempt in sorted(logs, key=lambda attempt: attempt.state == "succeeded"):
        fields = {
            "state": attempt.state,
            "finished_at": None if attempt.finished is None else _moment(attempt.finished),
            "local_bytes": attempt.local_bytes,
            "remote_bytes": attempt.remote_bytes,
            "error": attempt.error[:_ERROR_LENGTH],
            "outcome_data": attempt.outcome and encode(attempt.outcome),
        }
        log = {"log": logs[attempt]} if logs[attempt] else {}
        rows.update(Attempt, fields | log, {"id": attempt.id})


def _end(job: state.Job, ending: events.JobEnded) -> None:
    rows.insert(BadRecord, (_new_bad_record(job, bad) for bad in ending.bad_records))
    fields: dict[str, Any] = {"summary_data": encode(ending.summary)}
    if ending.manifest:
        fields["result_data"] = encode(ending.manifest)
    else:
        fields |= {"error": str(ending.failure) or "failed", "failure_data": encode(ending.failure)}
    outcome = Job.State.SUCCEEDED if ending.manifest else Job.State.FAILED
    lifecycle.finish(job.id, job.request.run, outcome, **fields)


def _new_task(task: state.Task) -> rows.Row:
    return {
        "id": _id_of(task),
        "job": task.stage.job.id,
        "stage": task.stage.index,
        "index": task.index,
        "kind": Task.Kind.MAP if task.stage.reads_dataset else Task.Kind.REDUCE,
        "state": Task.State.PENDING,
        "label": task.plan.label,
        "input_bytes": task.plan.size,
        "plan_data": encode(task.plan),
    }


def _new_attempt(attempt: state.Attempt) -> rows.Row:
    stage = attempt.task.stage
    return {
        "id": attempt.id,
        "task": _id_of(attempt.task),
        "job": stage.job.id,
        "stage": stage.index,
        "number": attempt.number,
        "run": stage.job.request.run,
        "node": attempt.node,
        "incarnation": attempt.incarnation,
        "slot": attempt.slot,
        "reason": attempt.reason,
        "state": Attempt.State.RUNNING,
        "started_at": _moment(attempt.started),
        "local_bytes": attempt.local_bytes,
        "remote_bytes": attempt.remote_bytes,
        "error": "",
        "log": "",
    }


def _new_bad_record(job: state.Job, bad: Failure) -> rows.Row:
    return {
        "job": job.id,
        "path": bad.path,
        "line": bad.line,
        "text": bad.record,
        "message": bad.message,
        "traceback": bad.traceback,
    }


def _id_of(task: state.Task) -> str:
    return task_id(task.stage.job.id, task.stage.index, task.index)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
