"""Ending, resuming, deleting and waiting for a job.

The web server and the coordinator race here, so every change is a conditional UPDATE.
"""

import shutil
import time
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import redis
from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import F
from django.utils import timezone

from mrjobs.jobs import rows, store, submission
from mrjobs.jobs.models import Attempt, Job, JobEvent, Task
from mrjobs.jobs.models.fields import decode
from mrjobs.jobs.signals import job_finished
from mrjobs.jobs.submission import Conflict
from mrjobs.scheduling.plans import JobPlan

_UNFINISHED = (Task.State.PENDING, Task.State.RUNNING)
_RECHECK_SECONDS = 1.0


def this_run(job_id: str, run: int) -> rows.Row:
    """What the job's row holds until that run ends."""
    return {"id": job_id, "run": run, "finished_at": None}


def finish(job_id: str, run: int, state: str, **fields: Any) -> bool:
    """End this run of the job, unless it has ended already."""
    with transaction.atomic(savepoint=False):
        changes = {"state": state, "finished_at": timezone.now(), **fields}
        if not rows.update(Job, changes, this_run(job_id, run)):
            return False
        if state != Job.State.SUCCEEDED:
            _stop_children(job_id)
    transaction.on_commit(lambda: _announce(job_id, run))
    return True


def _stop_children(job_id: str) -> None:
    Task.objects.filter(job_id=job_id, state__in=_UNFINISHED).update(state=Task.State.CANCELLED)
    undecided = (Attempt.State.RUNNING, Attempt.State.HELD)
    Attempt.objects.filter(job_id=job_id, state__in=undecided).update(
        state=Attempt.State.CANCELLED, finished_at=timezone.now()
    )


def cancel(job: Job, by: str) -> None:
    """Stop a job. Cancelling one that is already cancelled changes nothing."""
    if finish(job.id, job.run, Job.State.CANCELLED, error=f"cancelled by {by}"):
        _note_and_wake(job.id, f"cancelled by {by}")
    job.refresh_from_db()
    if job.state != Job.State.CANCELLED:
        raise Conflict(f"job {job.id} cannot be cancelled: its state is {job.state}")


def cancel_task(task: Task, by: str) -> None:
    """Cancel one child, which fails its parent."""
    error = f"{task} was cancelled by {by}"
    with transaction.atomic():
        unfinished = Task.objects.filter(id=task.id, state__in=_UNFINISHED).exists()
        if not (unfinished and finish(task.job_id, task.job.run, Job.State.FAILED, error=error)):
            raise Conflict(f"{task} of job {task.job_id} has already ended")
    _note_and_wake(task.job_id, error)


def retry(job: Job, by: str) -> None:
    """Resume a failed or cancelled job from the tasks that finished."""
    # The owner's rights may have been taken away since.
    submission.admit(job.owner, job.spec)
    trusted = submission.is_trusted(job.owner, job.spec)
    ended = Job.objects.filter(id=job.id, state__in=(Job.State.FAILED, Job.State.CANCELLED))
    try:
        with transaction.atomic():
            resumed = ended.update(
                state=Job.State.QUEUED, run=F("run") + 1, finished_at=None, error="",
                failure_data=None, trusted=trusted,
            )  # fmt: skip
            if resumed:
                if job.finished_at and job.finished_at < resumable_since():
                    _forget_outputs(job)
                job.tasks.exclude(state=Task.State.SUCCEEDED).update(state=Task.State.PENDING)
                job.bad_records.all().delete()
    except IntegrityError:
        raise Conflict(f"another job is now writing to {job.output}") from None
    job.refresh_from_db()
    if not resumed:
        raise Conflict(f"only a failed or cancelled job can be retried; this one is {job.state}")
    _note_and_wake(job.id, f"retried by {by}")


def resumable_since() -> datetime:
    """Nodes keep the scratch data of jobs that failed or were cancelled after this moment."""
    return timezone.now() - timedelta(hours=settings.MRJOBS_RESUME_HOURS)


def _forget_outputs(job: Job) -> None:
    plan = decode(job.plan_data, JobPlan)
    if plan and plan.publishing:
        raise Conflict(
            f"job {job.id} had begun to publish its output, and its other parts are no longer "
            f"kept; remove {job.output} from the nodes that have it, and submit the job again"
        )
    kept = (Attempt.State.SUCCEEDED, Attempt.State.LOST)
    job.attempts.filter(state__in=kept).update(state=Attempt.State.DISCARDED)
    job.tasks.update(state=Task.State.PENDING)


def delete(job: Job) -> None:
    """Remove a job that has ended, with its result. An `--output` folder stays."""
    with transaction.atomic():
        ended = Job.objects.filter(id=job.id, finished_at__isnull=False)
        # The write takes the row's lock, which keeps out a retry.
        if not ended.update(run=F("run")):
            raise Conflict(f"job {job.id} has not ended; cancel it first")
        ended.delete()
    shutil.rmtree(store.result_folder(job.id), ignore_errors=True)


def wait(job: Job, seconds: float) -> Job:
    """The job as it is when it ends, or after `seconds`."""
    deadline = time.monotonic() + seconds
    while job.is_active and (left := deadline - time.monotonic()) > 0:
        pause = min(left, _RECHECK_SECONDS)
        try:
            store.courier().redis.xread({_end_stream(job.id, job.run): 0}, block=_millis(pause))
        except redis.RedisError:
            time.sleep(pause)
        job = _reloaded(job)
    return job


def _reloaded(job: Job) -> Job:
    fresh = rows.find(Job, {"id": job.id}, defer=("plan_data",))
    if fresh is None:
        raise Job.DoesNotExist(f"job {job.id} has been deleted")
    fresh.owner = job.owner
    return fresh


def _millis(seconds: float) -> int:
    return max(1, round(seconds * 1000))


def _end_stream(job_id: str, run: int) -> str:
    # A stream, unlike a channel, also answers a reader that comes a moment late.
    return f"ended.{job_id}.{run}"


def _announce(job_id: str, run: int) -> None:
    with suppress(redis.RedisError), store.courier().redis.pipeline(transaction=False) as batch:
        stream = _end_stream(job_id, run)
        batch.xadd(stream, {"run": run})
        batch.expire(stream, 60)
        batch.execute()
    if job_finished.has_listeners(Job) and (job := Job.objects.filter(id=job_id).first()):
        job_finished.send_robust(Job, job=job)


def _note_and_wake(job_id: str, text: str) -> None:
    JobEvent.objects.create(job_id=job_id, text=text)
    transaction.on_commit(lambda: store.courier().wake(job_id))
