"""Storing and opening what a job leaves: its result and its log."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import msgspec
import xxhash

from mrjobs.errors import UsageError
from mrjobs.home import private_folder, sync_folder, write_whole
from mrjobs.jobs import store
from mrjobs.jobs.models import Attempt, Job
from mrjobs.jobs.submission import Conflict
from mrjobs.protocol.results import ResultManifest

if TYPE_CHECKING:
    from mrjobs.engine.result import Result

MANIFEST = "manifest.json"


def receive_part(job: str, attempt: str, chunks: Iterable[bytes], checksum: str) -> None:
    """Put a final task's output safely on disk, or refuse it if it arrived damaged."""
    if not Attempt.objects.filter(id=attempt, job_id=job, state=Attempt.State.RUNNING).exists():
        raise Conflict("that attempt is no longer wanted")

    def checked() -> Iterator[bytes]:
        digest = xxhash.xxh3_128()
        for chunk in chunks:
            digest.update(chunk)
            yield chunk
        if digest.hexdigest() != checksum:
            raise UsageError("the upload does not match its checksum")

    write_whole(private_folder(store.result_folder(job)) / attempt, checked(), durable=True)


def commit(job: str, manifest: ResultManifest) -> None:
    """Write the manifest, and drop the parts of attempts that lost."""
    folder = private_folder(store.result_folder(job))
    write_whole(folder / MANIFEST, [msgspec.json.encode(manifest)], durable=True)
    sync_folder(folder.parent)
    wanted = {MANIFEST, *(part.attempt for part in manifest.parts)}
    for path in folder.iterdir():
        if path.name not in wanted:
            path.unlink(missing_ok=True)


def open_result(job: Job) -> "Result":
    from mrjobs.engine.result import Result  # Loads Polars, which the coordinator does without.

    if job.state != Job.State.SUCCEEDED:
        raise Conflict(f"job {job.id} has no result: its state is {job.state}")
    folder = store.result_folder(job.id)
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=ResultManifest)
    except FileNotFoundError:
        raise Conflict(f"the result of job {job.id} is missing from the server's disk") from None
    return Result(folder, manifest, job.summary)


def log_lines(job: Job) -> Iterator[str]:
    """The job's own log, then what each attempt printed. Not yet safe for a terminal."""
    for event in job.events.iterator():
        yield f"{event.at:%Y-%m-%d %H:%M:%S} {event.text}"
    printed = job.attempts.exclude(log="").select_related("task")
    for attempt in printed.defer("outcome_data", "task__plan_data").iterator():
        yield f"--- {attempt.task}, attempt {attempt.number} on {attempt.node} ({attempt.state})"
        yield from attempt.log.splitlines()
