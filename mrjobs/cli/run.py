"""`mrjobs run`: a job on this machine's cores, with no server."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mrjobs.cli.delivery import Destination, Finished, check_destination, deliver
from mrjobs.cli.options import JobName, Patterns, job_options, taking
from mrjobs.cli.progress import progress
from mrjobs.errors import MrjobsError

if TYPE_CHECKING:
    from mrjobs.engine.result import Result


@taking(job_options)
def run(
    job: JobName,
    datasets: Patterns = None,
    to: Destination = None,
    slots: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Tasks at once.  [default: one a core]")
    ] = None,
    debug: Annotated[
        bool, typer.Option("--debug", help="Run in this process, so that breakpoint() works.")
    ] = False,
    **options: Any,
) -> None:
    """Run a job on this machine's cores, with no server.

    Datasets are ordinary files, folders and globs. The result is a table on a terminal, and
    otherwise one JSON object a line.

    \b
      mrjobs run wordcount 'texts/*.txt'
      mrjobs run job.py sales.csv --arg-json year=2026 -o totals.csv
    """
    from mrjobs import local

    check_destination(to, options["output"])
    with _tidy_on_termination():
        if debug:
            with _debugging():
                result = local.run(job, *datasets or (), debug=True, **options)
        else:
            with progress() as watch:
                result = local.run(job, *datasets or (), slots=slots, watch=watch, **options)
        deliver(_finished(result, options["output"]), to)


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


@contextmanager
def _debugging() -> Iterator[None]:
    from bdb import BdbQuit

    from mrjobs.cli.tracebacks import prints_aside, show_script_error

    try:
        with prints_aside():
            yield
    except BdbQuit:
        raise typer.Exit(1) from None
    except MrjobsError:
        raise
    except Exception as error:
        show_script_error(error)
        raise typer.Exit(1) from None
