"""The commands that follow and act on jobs already submitted."""

from collections.abc import Iterator
from pathlib import Path

import click

from mrjobs import wording
from mrjobs.cli.delivery import caveats, check_destination, destination_option, format_of, save
from mrjobs.cli.following import await_end, deliver_remote, summary_of
from mrjobs.cli.progress import tally
from mrjobs.cli.terminal import (
    Figure,
    json_option,
    moment,
    say,
    write,
    write_json,
    write_lines,
    write_table,
)
from mrjobs.client import Client, Record, RemoteJob
from mrjobs.protocol.results import Summary

id_argument = click.argument("job_id", metavar="ID")
_ids_argument = click.argument("job_ids", metavar="ID...", nargs=-1, required=True)


@click.command()
@click.option(
    "--state",
    type=click.Choice(["queued", "running", "succeeded", "failed", "cancelled"]),
    multiple=True,
    metavar="STATE",
    help="queued, running, succeeded, failed or cancelled.",
)
@click.option("--search", help="Part of a name, script or dataset, or the start of an id.")
@click.option("--owner", metavar="USER", help="For staff, who see everyone's.")
@click.option(
    "--limit", type=click.IntRange(1), default=50, metavar="N", help="How many.", show_default=True
)
@json_option
def jobs(
    state: tuple[str, ...], search: str | None, owner: str | None, limit: int, as_json: bool
) -> None:
    """List jobs, newest first."""
    found = Client().jobs(limit + 1, state=state, search=search, owner=owner)
    if as_json:
        write_json(found[:limit])
    elif found:
        header = ("ID", "STATE", "NAME", "OWNER", "SUBMITTED", "TIME", "DATASET")
        write_table(header, map(_job_row, found[:limit]), whole=("SUBMITTED",))
    else:
        say("no job matches" if state or search or owner else "no jobs yet; try `mrjobs submit`")
    if len(found) > limit and not as_json:
        say(f"these are the newest {limit:,}; --limit shows more")


def _job_row(job: Record) -> tuple[str, ...]:
    time = Figure(wording.duration(job["seconds"]))
    submitted = moment(job["created_at"])
    return job["id"], job["state"], job["name"], job["owner"], submitted, time, job["dataset"]


@click.command()
@id_argument
@click.option("--attempts", is_flag=True, help="List each run of a task instead, with its node.")
@json_option
def status(job_id: str, attempts: bool, as_json: bool) -> None:
    """Show a job's state, progress and figures."""
    job = Client().job(job_id)
    if as_json:
        write_json(job.attempts() if attempts else job.status())
    elif attempts:
        header = ("TASK", "TRY", "STATE", "NODE", "WHY THERE", "ERROR")
        write_table(header, map(_attempt_row, job.attempts()))
    else:
        write_lines(_report(job, job.status()))


def _attempt_row(attempt: Record) -> list[object]:
    told = (attempt[name] for name in ("number", "state", "node", "reason", "error"))
    return [f"{attempt['kind']} {attempt['index']}", *told]


def _report(job: RemoteJob, status: Record) -> Iterator[str]:
    summary = summary_of(status)
    facts = [
        ("job", f"{job.id}  {status['name']}"),
        ("state", f"{status['state']}, {wording.duration(status['seconds'])}"),
        ("submitted", f"{moment(status['created_at'])} by {status['owner']}"),
        ("dataset", status["dataset"]),
        ("page", job.url),
        *_figures(summary),
        ("waiting", "" if status["finished_at"] else summary.waiting),
        ("output", status["output"]),
        ("result", status["state"] == "succeeded" and wording.counted(summary.result_rows, "row")),
        *(("counter", f"{name} = {count}") for name, count in status["counters"].items()),
    ]
    yield from (f"{label:<10} {text}" for label, text in facts if text)
    yield from caveats(summary, job.id)
    if status["error"]:
        yield from ("", status["error"])


def _figures(summary: Summary) -> Iterator[tuple[str, str]]:
    if summary.files:
        hosts = ", ".join(f"{count:,} on {node}" for node, count in summary.files_by_node.items())
        yield "files", f"{summary.files:,} ({hosts})" if hosts else f"{summary.files:,}"
        kinds = {
            "read locally": summary.local_bytes,
            "read remotely": summary.remote_bytes,
            "reused": summary.reused_bytes,
        }
        shares = (f"{wording.size(size)} {kind}" for kind, size in kinds.items() if size)
        yield "input", ", ".join((wording.size(summary.input_bytes), *shares))
    for phase in summary.phases:
        yield phase.name, tally(phase)
    if summary.seconds_left:
        yield "left", f"about {wording.duration(summary.seconds_left)}"


@click.command()
@id_argument
def logs(job_id: str) -> None:
    """Print a job's log, and what its script printed."""
    write(Client().job(job_id).stream_logs())


@click.command()
@id_argument
@destination_option
def result(job_id: str, to: Path | None) -> None:
    """Wait for a job, and print its result.

    Ctrl-C stops the waiting, not the job.
    """
    check_destination(to)
    job = Client().job(job_id)
    deliver_remote(job, await_end(job), to)


@click.command()
@id_argument
@click.option("-o", "to", type=Path, metavar="FILE", help="Save them as .csv or .jsonl.")
@json_option
def bad_records(job_id: str, to: Path | None, as_json: bool) -> None:
    """List the records that --max-bad-records set aside."""
    job = Client().job(job_id)
    if to:
        format = format_of(to, ("csv", "jsonl"))
        check_destination(to)
        save(to, job.download_bad_records(format))
    elif as_json:
        write_json(job.bad_records())
    elif found := job.bad_records():
        rows = ((bad["path"], bad["line"], bad["message"], bad["text"]) for bad in found)
        write_table(("FILE", "LINE", "ERROR", "RECORD"), rows)
    else:
        ended = job.status()["finished_at"]
        say("no records were set aside" if ended else "they are listed once the job has ended")


@click.command()
@_ids_argument
def cancel(job_ids: tuple[str, ...]) -> None:
    """Stop jobs and their running tasks."""
    for job in _handles(job_ids):
        job.cancel()
        say(f"cancelled job {job.id}")


@click.command()
@_ids_argument
def retry(job_ids: tuple[str, ...]) -> None:
    """Resume failed or cancelled jobs from the tasks that finished."""
    for job in _handles(job_ids):
        job.retry()
        say(f"resumed job {job.id}; `mrjobs result {job.id}` waits for it")


@click.command()
@_ids_argument
def delete(job_ids: tuple[str, ...]) -> None:
    """Delete jobs that have ended, with their results.

    A folder written by --output stays.
    """
    for job in _handles(job_ids):
        job.delete()
        say(f"deleted job {job.id}")


def _handles(job_ids: tuple[str, ...]) -> list[RemoteJob]:
    client = Client()
    return [client.job(job_id) for job_id in dict.fromkeys(job_ids)]
