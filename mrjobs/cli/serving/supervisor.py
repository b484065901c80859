"""Starts processes, restarts those that die, and leaves none behind, however it ends itself."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from mrjobs.errors import MrjobsError

STOP_SECONDS = 3.0
STEADY_SECONDS = 10.0
LONGEST_PAUSE = 10.0

# Each part gets a process group with a guard in it. The guard reads a pipe whose other end only
# the supervisor holds, so it wakes even after a kill -9, and ends the group. While it lives, the
# group's id cannot pass to a stranger either. Core files are off because they would hold secrets.
GUARDED = """
exec 9<&0 </dev/null
( (trap '' HUP INT QUIT TERM; read _ <&9; kill -9 0) >/dev/null 2>&1 & )
ulimit -c 0
exec "$@" 9<&-
"""


@dataclass(frozen=True)
class Part:
    """One of the programs that make up a server."""

    name: str
    command: Sequence[str]
    environment: Mapping[str, str]
    inherits: tuple[int, ...] = ()  # File descriptors.
    umask: int = 0o077
    stop_signal: signal.Signals = signal.SIGTERM
    may_finish: bool = False  # Whether exit status 0 means it was asked to stop.
    hint: str = ""  # Where to look when it fails, if not at its own output.


@dataclass
class _Child:
    part: Part
    process: subprocess.Popen[bytes] | None = None
    started: float = 0.0
    due: float = 0.0
    pause: float = 0.0


class Supervisor:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._children: list[_Child] = []
        self._lifeline, self._held_end = os.pipe()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(*(child.part.name for child in self._children))
        os.close(self._held_end)
        os.close(self._lifeline)

    def start(self, part: Part) -> None:
        child = _Child(part)
        self._children.append(child)
        self._spawn(child)

    def check(self) -> None:
        """Raise if a part has ended. While starting up, that means a mistake to report."""
        for child in self._children:
            if child.process and (status := child.process.poll()) is not None:
                raise MrjobsError(f"could not start: {_ending(child.part, status)}")

    def revive(self) -> None:
        """Restart what has died, pausing longer each time for a part that keeps dying."""
        now = time.monotonic()
        for child in list(self._children):
            if child.process and (status := child.process.poll()) is not None:
                self._bury(child, status, now)
            elif child.process is None and now >= child.due:
                self._spawn(child)

    def stop(self, *names: str) -> None:
        """Ask these parts to stop, then kill whatever is left of them."""
        chosen = [child for child in self._children if child.part.name in names]
        running = [(child.part, child.process) for child in chosen if child.process]
        for part, process in running:
            process.send_signal(part.stop_signal)
        deadline = time.monotonic() + STOP_SECONDS
        for _, process in running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0.0, deadline - time.monotonic()))
            _end_group(process)
        self._children = [child for child in self._children if child not in chosen]

    def _spawn(self, child: _Child) -> None:
        part = child.part
        child.started = time.monotonic()
        child.process = subprocess.Popen(
            ["/bin/sh", "-c", GUARDED, f"mrjobs-guard-{part.name}", *part.command],
            stdin=self._lifeline,
            stdout=subprocess.DEVNULL,  # Celery chats there. Logs go to standard error.
            env=part.environment,
            pass_fds=part.inherits,
            umask=part.umask,
            start_new_session=True,
        )

    def _bury(self, child: _Child, status: int, now: float) -> None:
        assert child.process
        _end_group(child.process)
        child.process = None
        if status == 0 and child.part.may_finish:
            self._say(f"the {child.part.name} has stopped; restart `mrjobs up` to have it back")
            self._children.remove(child)
            return
        if now - child.started > STEADY_SECONDS:
            child.pause = 0.0
        child.due = now + child.pause
        child.pause = min(max(2 * child.pause, 0.5), LONGEST_PAUSE)
        self._say(f"{_ending(child.part, status)}; restarting it")


def _end_group(process: subprocess.Popen[bytes]) -> None:
    # macOS answers EPERM for a group that holds only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _ending(part: Part, status: int) -> str:
    how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    return f"the {part.name} process {how}" + (f" ({part.hint})" if part.hint else "")
