"""One piece of work in progress, as the threads outside its runner see it."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from mrjobs.protocol.work import Failure
from mrjobs.runner.failures import Failed
from mrjobs.runner.log import Log

CANCELLED = Failure("cancelled", "stopped on request")


class Attempt:
    """Any thread may stop it; whatever it is then blocked on is interrupted."""

    def __init__(self, echo: Callable[[str], None] | None = None) -> None:
        self.progress = 0.0
        self.log = Log(echo)
        self.peak_memory = 0
        self.stopped: Failure | None = None
        self._lock = threading.Lock()
        self._interrupts: list[Callable[[], None]] = []

    def stop(self, failure: Failure = CANCELLED) -> None:
        with self._lock:
            self.stopped = self.stopped or failure
            for interrupt in self._interrupts:
                interrupt()

    def check(self) -> None:
        if self.stopped:
            raise Failed(self.stopped)

    def pause(self, seconds: float) -> None:
        woken = threading.Event()
        with self.interruptible(woken.set):
            woken.wait(seconds)
        self.check()

    @contextlib.contextmanager
    def interruptible(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """`interrupt` is called if the attempt is stopped inside this block, and never after."""
        with self._lock:
            self.check()
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._lock:
                self._interrupts.remove(interrupt)
