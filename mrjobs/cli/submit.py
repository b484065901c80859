"""`mrjobs submit` and `mrjobs plan`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from mrjobs import wording
from mrjobs.cli.delivery import check_destination, destination_option
from mrjobs.cli.following import await_end, deliver_remote
from mrjobs.cli.options import CLUSTER, JOB, job_command, job_options
from mrjobs.cli.terminal import Figure, json_option, say, write_json, write_lines, write_table
from mrjobs.client import Client, RemoteJob
from mrjobs.errors import MrjobsError, UsageError


@job_command(JOB, CLUSTER)
@destination_option
@click.option("--detach", is_flag=True, help="Print the job's id, and do not wait.")
def submit(
    job: str, datasets: tuple[str, ...], to: Path | None, detach: bool, **given: Any
) -> None:
    """Run a job on the cluster, and print its result.

    Datasets are paths and globs in the nodes' roots; `mrjobs ls` shows what is there. Ctrl-C
    cancels the job.

    \b
      mrjobs submit wordcount 'texts/*.txt'
      mrjobs submit job.py 'logs/*/access.log*' --modified-since 1d -o today.csv
    """
    if detach and to:
        raise UsageError("--detach does not wait for a result to save; use `mrjobs result ID -o`")
    options = job_options(given)
    check_destination(to, options["output"])
    remote = Client().submit(job, *datasets, **options)
    if detach:
        write_lines([remote.id])
    else:
        _see_through(remote, to)


def _see_through(job: RemoteJob, to: Path | None) -> None:
    try:
        say(f"job {job.id}  {job.url}")
        status = await_end(job)
    except KeyboardInterrupt:
        _cancel(job)
        raise
    deliver_remote(job, status, to)


def _cancel(job: RemoteJob) -> None:
    try:
        Client(patience=0).job(job.id).cancel()
    except MrjobsError as error:
        say(f"job {job.id} was not cancelled: {error}")
    else:
        say(f"cancelled job {job.id}; `mrjobs retry {job.id}` resumes it")


@job_command(JOB, CLUSTER)
@json_option
def plan(job: str, datasets: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Show where each map task would run, and why. Runs nothing."""
    found = Client().plan(job, *datasets, **job_options(given))
    if as_json:
        write_json(found)
        return
    tasks = found["tasks"]
    if tasks:
        write_table(
            ("TASK", "NODE", "SIZE", "READS", "WHY THERE"),
            (
                (
                    task["index"],
                    task["node"] or "-",
                    Figure(wording.size(task["input_bytes"])),
                    task["label"],
                    task["reason"],
                )
                for task in tasks
            ),
        )
    placed = Counter(task["node"] or "no node" for task in tasks)
    shares = ", ".join(f"{count:,} on {node}" for node, count in sorted(placed.items()))
    say(f"{wording.counted(len(tasks), 'map task')}{shares and ': '}{shares}")
    say(f"stages: {', '.join(found['stages'])}")
    for note in found["notes"]:
        say(f"note: {note}")
