"""A script that runs, and raises, in the command's own process."""

import sys
import traceback
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path
from types import TracebackType

import mrjobs
from mrjobs.cli.terminal import say

_OURS = Path(mrjobs.__file__).parent


def prints_aside() -> AbstractContextManager[object]:
    """Keep what a script prints out of a redirected result. A terminal stays the debugger's."""
    return nullcontext() if sys.stdout.isatty() else redirect_stdout(sys.stderr)


def script_frames(error: BaseException) -> TracebackType | None:
    """The error's traceback from the script's first frame on, without ours."""
    every, entry = [], error.__traceback__
    while entry:
        every.append(entry)
        entry = entry.tb_next
    kept = None
    for entry in reversed(every):
        if not Path(entry.tb_frame.f_code.co_filename).is_relative_to(_OURS):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    # What comes first may be the standard library's, between two frames of ours.
    while kept and _is_standard(kept):
        kept = kept.tb_next
    return kept


def show_script_error(error: BaseException) -> None:
    say("".join(traceback.format_exception(type(error), error, script_frames(error))).rstrip())


def _is_standard(entry: TracebackType) -> bool:
    source = entry.tb_frame.f_code.co_filename
    return source.startswith("<frozen") or Path(source).is_relative_to(
        Path(traceback.__file__).parent
    )
