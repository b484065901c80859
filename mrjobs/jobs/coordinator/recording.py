"""Stores what the scheduler changed, in one transaction for each job and event."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models.functions import Coalesce, Now

from mrjobs.jobs import lifecycle, results
from mrjobs.jobs.models import Attempt, BadRecord, Job, JobEvent, Node, Task
from mrjobs.jobs.models.fields import encode
from mrjobs.jobs.models.task import task_id
from mrjobs.scheduling import events, state

_BATCH = 500
_TASK_STATES = {"delayed": "pending", "new": "pending", "skipped": "cancelled"}
_ERROR_LENGTH = 20_000


def record_node(node: state.Node) -> None:
    live = Node.State.DRAINING if node.draining else Node.State.ONLINE
    Node.objects.filter(name=node.name, incarnation=node.incarnation).update(
        state=live if node.online else Node.State.OFFLINE,
        note=node.excuse if node.online and not node.draining else "",
        running=len(node.running),
        seen_at=_moment(node.heard_at),
        vitals_data=encode(node.vitals),
    )


def record_job(job: state.Job, changes: Sequence[events.JobChange]) -> bool:
    """False, with nothing stored, if this run of the job was ended from outside meanwhile."""
    ending = next((change for change in changes if isinstance(change, events.JobEnded)), None)
    with transaction.atomic():
        if not _claim(job, changes):
            return False
        for change in changes:
            if isinstance(change, events.StageOpened):
                _create_tasks(change.stage)
        _store_tasks(job, {c.task for c in changes if isinstance(c, events.TaskChanged)})
        _store_attempts(job, changes)
        notes = [change.text for change in changes if isinstance(change, events.Noted)]
        JobEvent.objects.bulk_create(JobEvent(job_id=job.id, text=text) for text in notes)
        if ending:
            _end(job, ending)
    return True


def mark_running(job_id: str, run: int, **fields: Any) -> bool:
    this_run = Job.objects.active().filter(id=job_id, run=run)
    started = Coalesce("started_at", Now())
    return bool(this_run.update(state=Job.State.RUNNING, started_at=started, **fields))


def _claim(job: state.Job, changes: Sequence[events.JobChange]) -> bool:
    """Lock the job's row, so that a cancel comes wholly before these changes or wholly after."""
    if any(isinstance(change, events.PlanChanged) for change in changes):
        return mark_running(job.id, job.request.run, plan_data=encode(job.plan))
    return Job.objects.active().filter(id=job.id, run=job.request.run).select_for_update().exists()


def _create_tasks(stage: state.Stage) -> None:
    job = stage.job.id
    rows = (
        Task(
            id=task_id(job, stage.index, task.index),
            job_id=job,
            stage=stage.index,
            index=task.index,
            kind=Task.Kind.MAP if stage.reads_dataset else Task.Kind.REDUCE,
            label=task.plan.label,
            input_bytes=task.plan.size,
            plan_data=encode(task.plan),
        )
        for task in stage.tasks
    )
    while batch := list(islice(rows, _BATCH)):
        Task.objects.bulk_create(batch)


def _store_tasks(job: state.Job, tasks: Iterable[state.Task]) -> None:
    by_state = defaultdict(list)
    for task in tasks:
        stored = _TASK_STATES.get(task.state, task.state)
        by_state[stored].append(task_id(job.id, task.stage.index, task.index))
    for stored, ids in by_state.items():
        for start in range(0, len(ids), _BATCH):
            Task.objects.filter(id__in=ids[start : start + _BATCH]).update(state=stored)


def _store_attempts(job: state.Job, changes: Sequence[events.JobChange]) -> None:
    started = [change.attempt for change in changes if isinstance(change, events.AttemptStarted)]
    Attempt.objects.bulk_create(_new_attempt(job, attempt) for attempt in started)
    logs: dict[state.Attempt, str | None] = {}
    for change in changes:
        if isinstance(change, events.AttemptChanged):
            logs[change.attempt] = change.log or logs.get(change.attempt)
    # Only one attempt of a task may be committed, so any that gives way is written first.
    for attempt in sorted(logs, key=lambda attempt: attempt.state == "succeeded"):
        fields: dict[str, Any] = {"log": logs[attempt]} if logs[attempt] else {}
        Attempt.objects.filter(id=attempt.id).update(
            state=attempt.state,
            finished_at=None if attempt.finished is None else _moment(attempt.finished),
            error=attempt.error[:_ERROR_LENGTH],
            outcome_data=attempt.outcome and encode(attempt.outcome),
            **fields,
        )


def _new_attempt(job: state.Job, attempt: state.Attempt) -> Attempt:
    task = attempt.task
    return Attempt(
        id=attempt.id,
        task_id=task_id(job.id, task.stage.index, task.index),
        job_id=job.id,
        stage=task.stage.index,
        number=attempt.number,
        run=job.request.run,
        node=attempt.node,
        incarnation=attempt.incarnation,
        slot=attempt.slot,
        reason=attempt.reason,
        started_at=_moment(attempt.started),
        local_bytes=attempt.local_bytes,
        remote_bytes=attempt.remote_bytes,
    )


def _end(job: state.Job, ending: events.JobEnded) -> None:
    bad_records = (
        BadRecord(
            job_id=job.id, path=bad.path, line=bad.line, text=bad.record, message=bad.message,
            traceback=bad.traceback,
        )
        for bad in ending.bad_records
    )  # fmt: skip
    BadRecord.objects.bulk_create(bad_records, batch_size=_BATCH)
    fields: dict[str, Any] = {"summary_data": encode(ending.summary)}
    if ending.manifest:
        results.commit(job.id, ending.manifest)
    else:
        fields |= {"error": str(ending.failure) or "failed", "failure_data": encode(ending.failure)}
    outcome = Job.State.SUCCEEDED if ending.manifest else Job.State.FAILED
    lifecycle.finish(job.id, job.request.run, outcome, **fields)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
