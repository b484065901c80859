"""`mrjobs run`: a job on this machine's cores, with no server."""

import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mrjobs.cli.debugging import debugging
from mrjobs.cli.delivery import Finished, check_destination, deliver, destination_option
from mrjobs.cli.options import JOB, job_command, job_options
from mrjobs.cli.progress import progress
from mrjobs.errors import InputError, UsageError
from mrjobs.protocol.work import Failure

if TYPE_CHECKING:
    from mrjobs.engine.result import Result

_LARGER_THAN_ANY_FILE = 2**60


@job_command(JOB)
@destination_option
@click.option(
    "--slots", type=click.IntRange(1), metavar="N", help="Tasks at once; by default, one a core."
)
@click.option("--debug", is_flag=True, help="Run in this process, so that breakpoint() works.")
def run(
    job: str,
    datasets: tuple[str, ...],
    to: Path | None,
    slots: int | None,
    debug: bool,
    **given: Any,
) -> None:
    """Run a job on this machine's cores, with no server.

    Datasets are ordinary files, folders and globs. The result is a table on a terminal, and
    otherwise one JSON object a line.

    \b
      mrjobs run wordcount 'texts/*.txt'
      mrjobs run job.py sales.csv --arg-json year=2026 -o totals.csv
    """
    from mrjobs import local

    options = job_options(given)
    check_destination(to, options["output"])
    if to and to.exists():
        named = [pattern for patterns in options["inputs"].values() for pattern in patterns]
        _check_not_read(to, [*datasets, *named])
    with _tidy_on_termination():
        if debug:
            result = _debug(job, datasets, options)
        else:
            with progress() as show:
                # Here a job waits for nothing that a log should tell of.
                watch = show if sys.stderr.isatty() else None
                result = local.run(job, *datasets, slots=slots, watch=watch, **options)
        deliver(_finished(result, options["output"]), to)


def _check_not_read(destination: Path, patterns: list[str]) -> None:
    """A second `run job.py '*.csv' -o out.csv` would read the first one's result, then lose it."""
    from mrjobs.storage.namespace import Namespace
    from mrjobs.storage.roots import is_url

    local = [pattern for pattern in patterns if not is_url(pattern)]
    try:
        files = Namespace.of_filesystem().list(local, for_reading=False).files
    except InputError:
        return  # The job itself will say so.
    real = destination.resolve()
    if any(Path(file.path).resolve() == real for file in files):
        raise UsageError(f"-o {destination} is one of the files that the job reads; choose another")


def _debug(job: str, datasets: tuple[str, ...], options: dict[str, Any]) -> "Result":
    """One process gains nothing from splits, and whole files give an error its true line."""
    from mrjobs import local

    is_split = options["split_size"] is not None

    def line_of(failure: Failure) -> int:
        # A file on HDFS is cut at its blocks all the same.
        return 0 if is_split or "://" in failure.path else failure.line

    whole: dict[str, Any] = options if is_split else options | {"split_size": _LARGER_THAN_ANY_FILE}
    with _prints_aside(), debugging(post_mortem=False, line_of=line_of):
        return local.run(job, *datasets, debug=True, **whole)


def _finished(result: "Result", output: str | None) -> Finished:
    return Finished(
        result.summary,
        output,
        lambda format: result.stream(format, for_spreadsheet=False),
        lambda rows: (result.columns, result.page(0, rows), len(result)),
    )


@contextmanager
def _tidy_on_termination() -> Iterator[None]:
    """Unwind on SIGTERM as on Ctrl-C, so that runners and scratch files go too."""
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _prints_aside() -> AbstractContextManager[object]:
    """Keep what the script prints out of a redirected result. A terminal stays the debugger's."""
    return nullcontext() if sys.stdout.isatty() else redirect_stdout(sys.stderr)
