"""Warm runners. One that has run an owner's code serves only that owner from then on."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from mrjobs.protocol.work import Failure, Program
from mrjobs.runner.attempt import CANCELLED, Attempt
from mrjobs.runner.failures import Failed, failure_of
from mrjobs.runner.process import Recipe, Runner

JOBS_PER_RUNNER = 8
JOB_IDLE_SECONDS = 120
RUNNER_IDLE_SECONDS = 900


class Pool:
    """Lends runners to any number of threads: slots are counted by the callers."""

    def __init__(self, folder: Path, recipe: Recipe, slots: int) -> None:
        self._folder = folder
        self._recipe = recipe
        self._slots = slots
        self._numbers = itertools.count()
        self._changed = threading.Condition()
        self._starting: set[Runner] = set()
        self._idle: list[Runner] = []  # Least recently used first.
        self._lent: dict[Runner, Attempt] = {}
        self._outdated: set[Runner] = set()
        self._waiting = 0
        self._closing = 0
        self._start_failure: Failure | None = None
        self._closed = False

    def warm(self, count: int, spares: int = 0) -> None:
        """Start runners until there are `count` in all, and `spares` that have no owner yet."""
        with self._changed, contextlib.suppress(OSError):
            alive = len(self._starting) + len(self._idle) + len(self._lent)
            unowned = len(self._starting) + sum(runner.owner is None for runner in self._idle)
            # After a failed start, only a task that is waiting is worth another try.
            pointless = self._closed or self._start_failure
            for _ in range(0 if pointless else max(count - alive, spares - unowned)):
                self._start()

    @contextlib.contextmanager
    def lend(self, program: Program, attempt: Attempt, memory: int) -> Iterator[Runner]:
        with attempt.interruptible(self._wake):
            runner = self._take(program, attempt, memory)
        try:
            yield runner
        finally:
            for job in _least_used(runner)[:-JOBS_PER_RUNNER]:
                runner.forget(job)
            runner.idle_since = time.monotonic()
            self._take_back(runner)

    def busy(self) -> dict[Runner, Attempt]:
        with self._changed:
            return dict(self._lent)

    def forget(self, jobs: Collection[str]) -> None:
        """Have the idle runners drop these jobs. The others drop them by age."""
        with self._changed:
            for runner in self._idle:
                for job in runner.workspace.jobs.keys() & jobs:
                    runner.forget(job)
            self._retire(lambda runner: runner.broken)

    def tend(self, memory: int) -> None:
        """Let go of what has been idle too long, has died, or has outgrown `memory` unwatched."""
        now = time.monotonic()
        with self._changed:
            for runner in self._idle:
                for job, files in list(runner.workspace.jobs.items()):
                    if now - files.used_at > JOB_IDLE_SECONDS:
                        runner.forget(job)
            self._retire(
                lambda runner: (
                    not runner.is_sound()
                    or (runner.owner is not None and now - runner.idle_since > RUNNER_IDLE_SECONDS)
                    or (bool(runner.workspace.jobs) and runner.measure(memory) > memory)
                )
            )

    def renew(self) -> None:
        """Use none of the present runners again: what they have imported is out of date."""
        with self._changed:
            self._outdated = {*self._starting, *self._lent}
            self._retire(lambda _: True)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for runner in (*self._starting, *self._lent):
                runner.interrupt()
            self._retire(lambda _: True)
            self._changed.notify_all()
            self._changed.wait_for(lambda: not (self._starting or self._lent or self._closing), 15)

    def _take(self, program: Program, attempt: Attempt, memory: int) -> Runner:
        with self._changed:
            self._waiting += 1
            self._start_failure = None
            try:
                while not (runner := self._choose(program, memory)):
                    attempt.check()
                    if failure := CANCELLED if self._closed else self._start_failure:
                        raise Failed(failure)
                    # Whichever comes first will do: a new runner, or a warm one given back.
                    if len(self._starting) < min(self._waiting, self._slots):
                        self._start()
                    self._changed.wait()
            finally:
                self._waiting -= 1
            self._idle.remove(runner)
            self._lent[runner] = attempt
            runner.owner = program.owner
            return runner

    def _choose(self, program: Program, memory: int) -> Runner | None:
        def fitness(runner: Runner) -> tuple[bool, bool, float]:
            return program.job in runner.workspace.jobs, runner.owner is not None, runner.idle_since

        usable = [runner for runner in self._idle if runner.owner in (None, program.owner)]
        for runner in sorted(usable, key=fitness, reverse=True):
            # What other jobs left in it must not be charged to this one.
            bloated = runner.resident > memory // 2 and program.job not in runner.workspace.jobs
            if not bloated and runner.is_sound():
                return runner
            self._idle.remove(runner)
            self._discard(runner)
        return None

    def _start(self) -> None:
        runner = Runner(self._folder / str(next(self._numbers)), self._recipe)
        self._starting.add(runner)
        threading.Thread(target=self._await_ready, args=(runner,), daemon=True).start()

    def _await_ready(self, runner: Runner) -> None:
        try:
            runner.await_ready()
        except Exception as error:
            runner.broken = True
            self._start_failure = failure_of(error)
        self._take_back(runner)

    def _take_back(self, runner: Runner) -> None:
        with self._changed:
            self._starting.discard(runner)
            self._lent.pop(runner, None)
            if runner.broken or self._closed or runner in self._outdated:
                self._discard(runner)
            else:
                self._idle.append(runner)
                owned = [other for other in self._idle if other.owner is not None]
                surplus = owned[: -(2 * self._slots + 1)]
                self._retire(surplus.__contains__)
            self._changed.notify_all()

    def _retire(self, is_spent: Callable[[Runner], bool]) -> None:
        for runner in list(filter(is_spent, self._idle)):
            self._idle.remove(runner)
            self._discard(runner)

    def _discard(self, runner: Runner) -> None:
        self._closing += 1
        threading.Thread(target=self._close, args=(runner,), daemon=True).start()

    def _close(self, runner: Runner) -> None:
        try:
            runner.close()
        finally:
            with self._changed:
                self._closing -= 1
                self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()


def _least_used(runner: Runner) -> list[str]:
    jobs = runner.workspace.jobs
    return sorted(jobs, key=lambda job: jobs[job].used_at)
