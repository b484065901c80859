"""Waiting for something to happen, however slow the machine."""

import time
from collections.abc import Callable
from pathlib import Path


def wait_until(condition: Callable, what: str = "a condition", seconds: float = 60):
    """Return the first true value of `condition()`, or fail naming what never came."""
    deadline = time.monotonic() + seconds
    pause = 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
        pause = min(1.5 * pause, 0.1)
    return value


class Gate:
    """Holds a script in the middle of a task: it waits until `path` exists."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def open(self) -> None:
        self.path.touch()
