"""Where an order is carried out: in a watched runner or, for debugging, in this process."""

import contextlib
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from mrjobs import wording
from mrjobs.limits import GB
from mrjobs.protocol.work import Failure, Program
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.failures import Failed
from mrjobs.runner.memory import host_memory
from mrjobs.runner.pool import Pool
from mrjobs.runner.process import Runner
from mrjobs.runner.servant import Servant
from mrjobs.runner.wire import Done, Order, Progress, Request, RunOrder, SampleOrder
from mrjobs.runner.workspace import Workspace

WATCH_SECONDS = 0.04
# A longer gap between two looks means that this host was frozen, not that the script ran.
LONGEST_GAP = 5.0
MEMORY_SHARE = 0.8


class Station(Protocol):
    workspace: Workspace

    def carry_out(self, order: Order, servant: Servant, seconds: float) -> Done: ...


class Stations(Protocol):
    def reserve(self, program: Program, attempt: Attempt) -> AbstractContextManager[Station]: ...


@dataclass(frozen=True)
class MemoryLimit:
    """A task's resident memory: `usual` unless its job asks otherwise, and never over `most`."""

    usual: int
    most: int

    @classmethod
    def for_host(cls, slots: int, chosen: int | None = None) -> "MemoryLimit":
        most = int(host_memory() * MEMORY_SHARE)
        return cls(chosen, chosen) if chosen else cls(max(most // max(1, slots), GB), most)

    def of(self, program: Program) -> int:
        return min(program.memory or self.usual, self.most)


class Runners:
    def __init__(self, pool: Pool, memory: MemoryLimit) -> None:
        self._pool = pool
        self._memory = memory

    @contextlib.contextmanager
    def reserve(self, program: Program, attempt: Attempt) -> Iterator[Station]:
        limit = self._memory.of(program)
        with self._pool.lend(program, attempt, limit) as runner:
            yield _Watch(runner, attempt, limit, can_raise=limit < self._memory.most)


class _Watch:
    def __init__(self, runner: Runner, attempt: Attempt, memory: int, *, can_raise: bool) -> None:
        self.workspace = runner.workspace
        self._runner = runner
        self._attempt = attempt
        self._memory = memory
        self._can_raise = can_raise

    def carry_out(self, order: Order, servant: Servant, seconds: float) -> Done:
        runner, attempt = self._runner, self._attempt
        with attempt.interruptible(runner.interrupt):
            try:
                runner.send(_told_of(self._memory, order), attempt.log)
                done = self._follow(servant, seconds)
                self._check_memory()
            except BaseException:
                runner.interrupt()
                attempt.check()  # If it was stopped, that is why its runner died.
                raise
            finally:
                runner.drain_output(attempt.log)
        runner.threads_left |= done.threads_left
        if isinstance(order, SampleOrder):
            runner.forget(order.work.program.job)
        return done

    def _follow(self, servant: Servant, seconds: float) -> Done:
        runner, log = self._runner, self._attempt.log
        spent, looked = 0.0, time.monotonic()
        while not isinstance(note := runner.receive(log, WATCH_SECONDS), Done):
            if isinstance(note, Progress):
                servant.send(note)
            elif isinstance(note, Request):
                runner.send(servant.ask(note), log)
            if (gap := time.monotonic() - looked) >= WATCH_SECONDS / 2:
                spent, looked = spent + min(gap, LONGEST_GAP), looked + gap
                self._check_memory()
                if spent > seconds:
                    problem = f"the script ran past its time limit of {seconds:g} seconds"
                    raise Failed(Failure("limit", f"{problem} (--timeout)"))
        return note

    def _check_memory(self) -> None:
        held = self._runner.measure(self._memory)
        self._attempt.peak_memory = max(self._attempt.peak_memory, held)
        if held > self._memory:
            advice = "the job's --memory sets it" if self._can_raise else "this host allows no more"
            problem = f"the task went over its memory limit of {wording.size(self._memory)}"
            raise Failed(Failure("limit", f"{problem}; {advice}"))


def _told_of(memory: int, order: Order) -> Order:
    """The engine sizes its buffers to the limit, which may be this host's and not the job's."""
    if not isinstance(order, RunOrder):
        return order
    program = replace(order.work.program, memory=memory)
    return replace(order, work=replace(order.work, program=program))


class ThisProcess:
    """One order at a time, with no limits, so that a debugger can take its time."""

    def __init__(self, folder: Path, *, debug: bool = False) -> None:
        self.workspace = Workspace(folder)
        self._debug = debug
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def reserve(self, program: Program, attempt: Attempt) -> Iterator[Station]:
        with self._lock:
            attempt.check()
            yield self

    def carry_out(self, order: Order, servant: Servant, seconds: float) -> Done:
        from mrjobs.runner.orders import carry_out

        return carry_out(order, servant, debug=self._debug)

    def close(self) -> None:
        from mrjobs.engine.task import forget_job

        for job in self.workspace.jobs:
            forget_job(job)
        self.workspace.remove()
