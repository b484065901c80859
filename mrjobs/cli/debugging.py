"""A script that runs, and raises, in the command's own process: `run --debug` and `replay`."""

import atexit
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType

from msgspec.structs import replace

import mrjobs
from mrjobs.cli.terminal import say
from mrjobs.protocol.work import Failure

_OURS = Path(mrjobs.__file__).parent


@contextmanager
def debugging(*, post_mortem: bool, line_of: Callable[[Failure], int]) -> Iterator[None]:
    """Tell of the script's exception while its job is still live, then exit with 1.

    A task counts lines within its split. `line_of` gives the line in the file, or 0 if unknown.
    """
    import bdb

    from mrjobs.engine.task import on_error

    atexit.unregister(gc.freeze)  # Files that the script leaves open must be flushed at exit.
    told: list[Failure] = []

    def tell(error: BaseException, failure: Failure) -> None:
        told.append(failure)
        say(str(replace(failure, line=line_of(failure))))
        if post_mortem and failure.script_line:
            import pdb

            pdb.post_mortem(_without_ours(error.__traceback__))

    before = on_error.set(tell)
    try:
        yield
    except Exception as error:
        if not (told or isinstance(error, bdb.BdbQuit)):
            raise
        sys.exit(1)
    finally:
        on_error.reset(before)


def _without_ours(trace: TracebackType | None) -> TracebackType | None:
    """The script's frames and those of the libraries it called."""
    kept: list[TracebackType] = []
    while trace:
        source = trace.tb_frame.f_code.co_filename
        leading = not kept and Path(source).name == "contextlib.py"
        if not (leading or Path(source).is_relative_to(_OURS)):
            kept.append(trace)
        trace = trace.tb_next
    chain = None
    for entry in reversed(kept):
        chain = TracebackType(chain, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return chain
