"""One runner process, from the outside: starting it, talking to it, watching it and ending it."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from mrjobs.limits import KB, MB
from mrjobs.protocol.work import Failure
from mrjobs.runner import memory
from mrjobs.runner.failures import Failed
from mrjobs.runner.log import Log
from mrjobs.runner.wire import LENGTH, Forget, FromRunner, Note, Ready, Rules, Setup, frame
from mrjobs.runner.workspace import Workspace

START_SECONDS = 120
SEND_SECONDS = 30
EXIT_SECONDS = 10
LARGEST_NOTE = 256 * MB
RECOUNT_SECONDS = 0.25

_decoder: msgspec.msgpack.Decoder[FromRunner] = msgspec.msgpack.Decoder(FromRunner)
# A task frees and allocates the same large buffers over and over. By default glibc and Polars'
# allocator hand them back to the kernel at once, and faulting them in again takes a fifth of a
# columnar job's time.
_KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(32 * MB),
    "MALLOC_TRIM_THRESHOLD_": str(128 * MB),
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:5000,oversize_threshold:0",
    # What must still be faulted in comes sooner in small pages, above all in a virtual machine.
    "NUMPY_MADVISE_HUGEPAGE": "0",
}


@dataclass(frozen=True)
class Recipe:
    """How to start runners. With `rules` they are confined, and get a home of their own."""

    environment: Mapping[str, str]
    rules: Rules | None = None


class Runner:
    """Used by one thread at a time, but for `interrupt`."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self.owner: str | None = None
        self.idle_since = time.monotonic()
        self.threads_left = False
        self.resident = 0
        self.broken = False
        self.workspace = Workspace(folder)
        self._recipe = recipe
        self._received = bytearray()
        self._family: list[int] = []
        self._recount_at = 0.0
        self._closing = contextlib.ExitStack()
        self._closing.callback(self.workspace.remove)
        try:
            self._spawn()
        except BaseException:
            self._closing.close()
            raise

    def await_ready(self) -> None:
        log, deadline = Log(), time.monotonic() + START_SECONDS
        try:
            self.send(Setup(bytes(self.workspace.folder), self._recipe.rules), log)
            while not isinstance(self.receive(log, 1.0), Ready):
                if time.monotonic() > deadline:
                    raise Failed(Failure("node", f"it was not ready in {START_SECONDS} seconds"))
        except Failed as error:
            reason = str(log).strip()[-2000:] or error.failure.message
            raise Failed(Failure("node", f"a runner could not start: {reason}")) from None

    def send(self, note: Note, log: Log) -> None:
        try:
            self._channel.sendall(frame(note))
        except OSError:
            raise self._death(log) from None

    def receive(self, log: Log, seconds: float) -> FromRunner | None:
        """Its next note, or None if there is none yet. What it prints meanwhile goes to `log`."""
        if (note := self._next_note()) is not None:
            return note
        for descriptor, _ in self._events.poll(seconds * 1000):
            if descriptor == self._output:
                self._read_output(log)
                continue
            content = b""
            if descriptor == self._channel.fileno():
                with contextlib.suppress(OSError):
                    content = self._channel.recv(64 * KB)
            if not content:
                raise self._death(log)
            self._received += content
        return self._next_note()

    def drain_output(self, log: Log) -> None:
        # Bounded, since a thread that the script left behind may never stop printing.
        for _ in range(32):
            if not self._read_output(log):
                break

    def is_sound(self) -> bool:
        """For an idle runner: is it alive, with nothing to say?"""
        self.drain_output(Log())
        speaks = any(descriptor != self._output for descriptor, _ in self._events.poll(0))
        return not (self.broken or self._received or speaks)

    def measure(self, limit: int) -> int:
        """The memory that it and its descendants hold."""
        now = time.monotonic()
        if now >= self._recount_at:
            self._family = memory.descendants(self._guard.pid)
            self._recount_at = time.monotonic() + max(
                RECOUNT_SECONDS, 50 * (time.monotonic() - now)
            )
        self.resident = memory.held_by(self._family, limit)
        return self.resident

    def forget(self, job: str) -> None:
        """Drop a job's modules and files. Whatever else it left can only go with the runner."""
        has_children = len(memory.descendants(self._guard.pid)) > 1
        if self.threads_left or has_children or self.workspace.is_littered():
            self.broken = True
            return
        with contextlib.suppress(Failed):
            self.send(Forget(job), Log())
        self.workspace.forget(job)

    def interrupt(self) -> None:
        """Have its guard kill it. Returns at once."""
        self.broken = True
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._end()
        self._closing.close()

    def _spawn(self) -> None:
        self._channel, far_channel = socket.socketpair()
        self._closing.enter_context(self._channel).settimeout(SEND_SECONDS)
        self._lifeline, far_lifeline = socket.socketpair()
        self._closing.enter_context(self._lifeline).settimeout(EXIT_SECONDS)
        environment, work = dict(self._recipe.environment), str(self.workspace.work)
        if self._recipe.rules:
            environment |= {"HOME": work, "TMPDIR": work}
        with far_channel, far_lifeline:
            passed = far_channel.fileno(), far_lifeline.fileno()
            self._guard = subprocess.Popen(
                [sys.executable, "-P", "-m", "mrjobs.runner.main", *map(str, passed)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=passed,
                env=environment,
                start_new_session=True,
            )
        assert self._guard.stdout
        self._output = self._closing.enter_context(self._guard.stdout).fileno()
        os.set_blocking(self._output, False)
        self._events = select.poll()
        for descriptor in (self._output, self._channel, self._lifeline):
            self._events.register(descriptor, select.POLLIN)

    def _read_output(self, log: Log) -> bool:
        try:
            content = os.read(self._output, 64 * KB)
        except BlockingIOError:
            return False
        log.add(content)
        return bool(content)

    def _next_note(self) -> FromRunner | None:
        if len(self._received) < LENGTH.size:
            return None
        end = LENGTH.size + LENGTH.unpack_from(self._received)[0]
        if len(self._received) < end <= LARGEST_NOTE:
            return None
        try:
            note = _decoder.decode(self._received[LENGTH.size : end])
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            self.interrupt()
            raise Failed(Failure("crash", "the runner sent a message that is not valid")) from None
        del self._received[:end]
        return note

    def _end(self) -> int | None:
        """Kill it, and return its exit status if its guard lived to tell."""
        if self._guard.returncode is not None:
            return None
        self.interrupt()
        status = b""
        with contextlib.suppress(OSError):
            status = self._lifeline.recv(16)
        # The guard has not been reaped, so its number cannot be another group's yet.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._guard.wait()
        return int(status) if status else None

    def _death(self, log: Log) -> Failed:
        status = self._end()
        self.drain_output(log)
        return Failed(Failure("crash", f"the process running the script {_fate(status)}"))


def _fate(status: int | None) -> str:
    if status is not None and status >= 0:
        return f"exited with status {status} in the middle of a task (os._exit, or a library)"
    if status in (None, -signal.SIGKILL):
        return "was killed (SIGKILL), perhaps because the host ran out of memory"
    assert status is not None
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    return f"was killed by {name}"


def common_environment(slots: int) -> dict[str, str]:
    """Thread pools sized to one slot's share of the cores, and the same hashes in every runner."""
    names = (
        "POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
        "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
    )  # fmt: skip
    threads = max(1, core_count() // max(1, slots))
    return dict.fromkeys(names, str(threads)) | _KEEP_FREED_MEMORY | {"PYTHONHASHSEED": "0"}


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
