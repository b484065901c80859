"""Handing over a result: the same from `run`, `submit` and `result`."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, get_args

import click

from mrjobs import wording
from mrjobs.cli.terminal import say, write, write_table
from mrjobs.errors import MrjobsError, UsageError
from mrjobs.home import write_whole
from mrjobs.protocol.results import Summary
from mrjobs.protocol.spec import TableFormat
from mrjobs.protocol.work import Failure
from mrjobs.text import printable

Head = tuple[Sequence[str], Sequence[Sequence[Any]], int]  # Columns, the first rows, and the total.

TABLE_ROWS = 200
_LISTED = 20

destination_option = click.option(
    "-o", "to", type=Path, metavar="FILE", help="Save the result as .csv, .jsonl or .parquet."
)


@dataclass(frozen=True)
class Finished:
    """A job that succeeded, here or on the server."""

    summary: Summary
    output: str | None
    stream: Callable[[TableFormat], Iterator[bytes]]
    head: Callable[[int], Head]
    job_id: str = ""  # Set if it is on the server.


def check_destination(file: Path | None, output: str | None = None) -> None:
    """Refuse before the job runs, not after."""
    if file is None:
        return
    format_of(file)
    if output:
        raise UsageError(f"-o has nothing to save: the result goes to the folder {output}")
    folder = file.resolve().parent
    if file.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        problem = (
            "it is a folder" if file.is_dir() else f"{folder} is not a folder you can write in"
        )
        raise UsageError(f"cannot write {file}: {problem}")


def format_of(file: Path, choices: Sequence[str] = get_args(TableFormat)) -> TableFormat:
    suffix = file.suffix.lower().removeprefix(".")
    if suffix not in choices:
        raise UsageError(
            f"-o {file}: end its name in {' or '.join(f'.{each}' for each in choices)}"
        )
    return cast(TableFormat, suffix)


def save(file: Path, chunks: Iterable[bytes]) -> None:
    """Write a file whole or not at all, with the permissions that any other program would give."""
    target = file.resolve()
    mask = os.umask(0o077)
    os.umask(mask)
    try:
        mode = target.stat().st_mode if target.exists() else 0o666 & ~mask
        write_whole(target, chunks)
        target.chmod(mode & 0o777)
    except OSError as error:
        raise MrjobsError(f"cannot write {file}: {error.strerror}") from None


def deliver(job: Finished, file: Path | None) -> None:
    try:
        if job.output:
            say(f"wrote the folder {job.output}")
        elif file:
            save(file, job.stream(format_of(file)))
            say(f"wrote {wording.counted(job.summary.result_rows, 'row')} to {file}")
        elif sys.stdout.isatty():
            _show_table(job)
        else:
            write(job.stream("jsonl"))
    finally:
        # Also after `| head`: what a result leaves out matters for its first rows too.
        for caveat in caveats(job.summary, job.job_id):
            say(caveat)


def caveats(summary: Summary, job_id: str) -> Iterator[str]:
    """What a reader of the result must know."""
    if summary.skipped_records:
        yield f"warning: skipped {wording.counted(summary.skipped_records, 'bad record')}"
        yield from _indented([_where_and_why(bad) for bad in summary.bad_records])
        if job_id:
            yield f"  see them with `mrjobs bad-records {job_id}`"
    if summary.missed:
        yield "warning: the result leaves out what could not be reached:"
        yield from _indented(summary.missed)
    yield from (f"note: {note}" for note in summary.notes)


def _where_and_why(bad: Failure) -> str:
    return f"{bad.path}, line {bad.line}: {bad.message}"


def _indented(lines: Sequence[str]) -> list[str]:
    rest = len(lines) - _LISTED
    shown = [*lines[:_LISTED], f"and {rest:,} more"] if rest > 1 else lines
    return [f"  {printable(line, keep='')}" for line in shown]


def _show_table(job: Finished) -> None:
    columns, rows, total = job.head(TABLE_ROWS)
    if rows:
        write_table(columns, rows)
    if total > len(rows):
        say(f"the first {len(rows)} of {total:,} rows; for all, use -o FILE or a pipe")
    elif not rows:
        say("the result is empty")
