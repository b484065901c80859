"""Clears the server's disk of what nothing refers to, and applies the retention period."""

import logging
import shutil
import threading
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import msgspec
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import DatabaseError, connection
from django.utils import timezone

from mrjobs.jobs import lifecycle, store
from mrjobs.jobs.models import Job
from mrjobs.jobs.submission import Conflict
from mrjobs.protocol.spec import JobSpec

log = logging.getLogger(__name__)

PARCEL_SECONDS = 600
UPLOAD_SECONDS = 24 * 3600
_JOBS_AT_ONCE = 1000
_SWEEP_SECONDS = 60
_ROUNDS_BETWEEN_UPLOAD_SWEEPS = 24 * 60


def sweep() -> None:
    for path in _older_than(store.folder("parcels"), PARCEL_SECONDS):
        path.unlink(missing_ok=True)
    _expire_jobs()
    _drop_unfinished_results()
    Session.objects.filter(expire_date__lt=timezone.now()).delete()


def sweep_uploads() -> None:
    """Remove scripts and files that no job uses: those of deleted jobs, plans and samples."""
    old = _older_than(store.folder("uploads"), UPLOAD_SECONDS)
    if not old:
        return
    used: set[str] = set()
    for data in Job.objects.values_list("spec_data", flat=True).iterator():
        spec = msgspec.msgpack.decode(data, type=JobSpec)
        used.update(upload.digest for upload in (spec.script, *spec.files) if upload)
    # Looked at again: submitting the same bytes meanwhile has touched the file.
    for path in _older_than(store.folder("uploads"), UPLOAD_SECONDS):
        if path.name not in used and path in old:
            path.unlink(missing_ok=True)


def _expire_jobs() -> None:
    days = settings.MRJOBS_RETENTION_DAYS
    if not days:
        return
    expired = Job.objects.filter(finished_at__lt=timezone.now() - timedelta(days=days))
    for job in expired.only("id")[:_JOBS_AT_ONCE]:
        with suppress(Conflict):  # It has just been retried.
            lifecycle.delete(job)


def _drop_unfinished_results() -> None:
    """Parts of a job that failed or was cancelled too long ago to be resumed."""
    since = lifecycle.resumable_since()
    abandoned = Job.objects.filter(
        state__in=(Job.State.FAILED, Job.State.CANCELLED),
        finished_at__range=(since - timedelta(days=30), since),
    )
    for job_id in abandoned.values_list("id", flat=True):
        shutil.rmtree(store.result_folder(job_id), ignore_errors=True)


def _older_than(folder: Path, seconds: float) -> set[Path]:
    old = set()
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - seconds:
                old.add(path)
    return old


def keep_sweeping(stop: threading.Event) -> None:
    """Runs in a thread of its own, so that deleting a large job never holds up scheduling."""
    rounds = 0
    while not stop.wait(_SWEEP_SECONDS):
        try:
            sweep()
            if rounds % _ROUNDS_BETWEEN_UPLOAD_SWEEPS == 0:
                sweep_uploads()
        except (OSError, DatabaseError):
            log.exception("housekeeping failed, and will be tried again")
        finally:
            connection.close()
        rounds += 1
