"""A job's progress on standard error: bars on a terminal, and elsewhere only why it waits."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mrjobs import wording
from mrjobs.cli.terminal import say
from mrjobs.protocol.results import Phase, Summary
from mrjobs.text import printable

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_QUIET_SECONDS = 0.2  # A job that ends sooner shows no bar, and never loads the library for one.
_STUCK_SECONDS = 3.0


@contextmanager
def progress() -> Iterator[Callable[[Summary], None]]:
    """Gives a function to call with each new summary."""
    if not sys.stderr.isatty():
        yield _Reasons().show
        return
    bars = _Bars()
    try:
        yield bars.show
    finally:
        bars.close()


class _Reasons:
    """For a log file: says, once, each reason that has held the whole job up for a while."""

    def __init__(self) -> None:
        self._said = {""}
        self._reason = ""
        self._since = 0.0

    def show(self, summary: Summary) -> None:
        reason = _held_up_by(summary)
        if reason != self._reason:
            self._reason, self._since = reason, time.monotonic()
        if reason not in self._said and time.monotonic() - self._since >= _STUCK_SECONDS:
            self._said.add(reason)
            say(f"waiting: {reason}")


class _Bars:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._live: Live | None = None

    def show(self, summary: Summary) -> None:
        elapsed = time.monotonic() - self._began
        if elapsed < _QUIET_SECONDS:
            return
        if self._live is None:
            from rich import console, live

            self._live = live.Live(
                console=console.Console(stderr=True),
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
            )
            self._live.start()
        self._live.update(_picture(summary, elapsed), refresh=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()


def tally(phase: Phase) -> str:
    if not phase.total:
        return ""
    running = f", {phase.running:,} running" if phase.running else ""
    return f"{phase.done:,} of {wording.counted(phase.total, 'task')}{running}"


def _held_up_by(summary: Summary) -> str:
    return "" if any(phase.running for phase in summary.phases) else summary.waiting


def _picture(summary: Summary, elapsed: float) -> "RenderableType":
    from rich.console import Group
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    bars = Table.grid(padding=(0, 1))
    for phase in summary.phases:
        share = f"{wording.percent(phase.fraction):>4}"
        bar = ProgressBar(total=1, completed=phase.fraction, width=30)
        bars.add_row(Text(printable(phase.name)), bar, share, tally(phase))
    left = summary.seconds_left
    remarks = (
        wording.duration(elapsed),
        "" if left is None else f"about {wording.duration(max(left, 1))} left",
        _held_up_by(summary),
    )
    return Group(bars, Text(printable(", ".join(filter(None, remarks))), style="dim"))
