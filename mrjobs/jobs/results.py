"""Storing and opening what a job leaves: its result and its log."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import xxhash

from mrjobs.errors import UsageError
from mrjobs.home import flush_to_disk, private_folder, write_whole
from mrjobs.jobs import store
from mrjobs.jobs.models import Attempt, Job
from mrjobs.jobs.models.fields import decode
from mrjobs.jobs.submission import Conflict
from mrjobs.protocol.results import ResultManifest

if TYPE_CHECKING:
    from mrjobs.engine.result import Result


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

    folder = private_folder(store.result_folder(job))
    write_whole(folder / attempt, checked())
    # Flushed after the rename, which lets one journal commit cover all three.
    for path in (folder / attempt, folder, folder.parent):
        flush_to_disk(path)


def drop_other_parts(job: str, manifest: ResultManifest) -> None:
    """Remove what attempts that lost had uploaded."""
    wanted = {part.attempt for part in manifest.parts}
    with suppress(FileNotFoundError):
        for path in store.result_folder(job).iterdir():
            if path.name not in wanted:
                path.unlink(missing_ok=True)


def open_result(job: Job) -> "Result":
    from mrjobs.engine.result import Result  # Loads Polars, which the coordinator does without.

    manifest = decode(job.result_data, ResultManifest)
    if job.state != Job.State.SUCCEEDED or manifest is None:
        raise Conflict(f"job {job.id} has no result: its state is {job.state}")
    folder = store.result_folder(job.id)
    if manifest.parts and not folder.exists():
        raise Conflict(f"the result of job {job.id} is missing from the server's disk")
    return Result(folder, manifest, job.summary)


def log_lines(job: Job) -> Iterator[str]:
    """The job's own log, then what each attempt printed. Not yet safe for a terminal."""
    for event in job.events.iterator():
        yield f"{event.at:%Y-%m-%d %H:%M:%S} {event.text}"
    printed = job.attempts.exclude(log="").select_related("task")
    for attempt in printed.defer("outcome_data", "task__plan_data").iterator():
        yield f"--- {attempt.task}, attempt {attempt.number} on {attempt.node} ({attempt.state})"
        yield from attempt.log.splitlines()
