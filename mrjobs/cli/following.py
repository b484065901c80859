"""Waiting for a job on the server, and fetching its result without loading Polars."""

from pathlib import Path
from typing import Any

import msgspec

from mrjobs.cli.delivery import Finished, check_destination, deliver
from mrjobs.cli.progress import progress
from mrjobs.client import Record, RemoteJob
from mrjobs.errors import JobFailed
from mrjobs.protocol.results import Summary


def summary_of(status: Record) -> Summary:
    return msgspec.convert(status, Summary)


def await_end(job: RemoteJob) -> Record:
    with progress() as show:
        return job.wait(watch=lambda status: show(summary_of(status)))


def deliver_remote(job: RemoteJob, status: Record, to: Path | None) -> None:
    def head(rows: int) -> tuple[list[str], list[list[Any]], int]:
        page = job.page(0, rows)
        return page["columns"], page["results"], page["count"]

    try:
        job.check(status)
    except JobFailed as error:
        raise JobFailed(f"{error}{_next_step(job, error)}", error.failure) from None
    check_destination(to, status["output"])
    summary = summary_of(status)
    deliver(Finished(summary, status["output"], job.download, head, job.id), to)


def _next_step(job: RemoteJob, error: JobFailed) -> str:
    failure = error.failure
    if failure and failure.kind == "script" and failure.path:
        return f"\n`mrjobs replay {job.id}` stops in the debugger there"
    if failure and failure.kind in ("crash", "node", "read", "fetch"):
        return f"\n`mrjobs retry {job.id}` resumes from the tasks that finished"
    return ""
