"""Carrying out orders with the engine: in a runner, or in the caller's process for debugging."""

import contextlib
import io
import os
import sys
import threading
from pathlib import Path

from msgspec.structs import replace

from mrjobs.engine.task import forget_job, inspect_script, run_task, sample_task
from mrjobs.errors import InputError, Unreachable
from mrjobs.protocol.work import Failure, Outcome
from mrjobs.runner.failures import failure_of
from mrjobs.runner.host import Agent, TaskHost
from mrjobs.runner.line import Line
from mrjobs.runner.wire import Done, Forget, InspectOrder, Order, Ready, SampleOrder


def serve(line: Line) -> None:
    """Take orders until the process is killed."""
    streams = sys.stdout, sys.stderr
    for stream in streams:
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    pid, folder = os.getpid(), Path.cwd()
    line.send(Ready())
    while True:
        order = line.receive()
        if isinstance(order, Forget):
            forget_job(order.job)
            continue
        assert isinstance(order, Order)
        done = carry_out(order, line)
        if os.getpid() != pid:
            os._exit(0)  # The script forked, and the child ran on to here.
        sys.stdout, sys.stderr = streams
        for stream in streams:
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        with contextlib.suppress(OSError):
            os.chdir(folder)
        line.send(replace(done, threads_left=threading.active_count() > 1))


def carry_out(order: Order, agent: Agent, *, debug: bool = False) -> Done:
    code = Path(os.fsdecode(order.places.code))
    with contextlib.closing(TaskHost(order.places, agent)) as host:
        try:
            host.folder.mkdir()
        except OSError as error:
            return Done(failure=failure_of(error))
        if isinstance(order, InspectOrder):
            found = inspect_script(order.program, code, host)
            return Done(failure=found) if isinstance(found, Failure) else Done(shape=found)
        if isinstance(order, SampleOrder):
            return Done(sample=sample_task(order.work, code, host, order.records))
        outcome = run_task(order.work, code, host, debug=debug)
        try:
            host.check_inputs()
        except (InputError, Unreachable) as error:
            # This is the cause of whatever else went wrong.
            outcome = Outcome(failure=failure_of(error), span=outcome.span)
        return Done(outcome=outcome)
