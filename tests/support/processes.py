"""Processes that a test starts, and making sure that none outlives it."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.waiting import wait_until

MRJOBS = (sys.executable, "-P", "-m", "mrjobs")


def clean_environment(home: Path, extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's environment, as a user with that home would have it."""
    inherited = {k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"}
    return inherited | {"MRJOBS_HOME": str(home)} | dict(extra or {})


def run(
    command: Sequence, env: Mapping[str, str] | None = None, timeout: float = 120, **options
) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    return subprocess.run(
        words, env=env, capture_output=True, text=True, timeout=timeout, check=False, **options
    )


def output_of(command: Sequence, env: Mapping[str, str] | None = None, **options) -> str:
    done = run(command, env, **options)
    assert done.returncode == 0, f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def command_of(process: psutil.Process) -> str:
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


class Background:
    """A long-running command with its output in a file. It can be stopped and started again."""

    def __init__(
        self, command: Sequence, env: Mapping[str, str], log: Path, **options: object
    ) -> None:
        self.command = [str(word) for word in command]
        self.env = dict(env)
        self.popen_options = options
        self._log = log
        self._log_start = 0
        self._process: subprocess.Popen | None = None
        self._seen: set[psutil.Process] = set()

    def launch(self) -> None:
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with self._log.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                self.command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.popen_options,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def log(self, *, this_run: bool = False) -> str:
        content = self._log.read_bytes() if self._log.exists() else b""
        return content[self._log_start if this_run else 0 :].decode(errors="replace")

    def wait_for(self, condition, what: str):
        """As `wait_until`, but fails at once, showing the output, if the process ends."""

        def check():
            running = self.running
            value = condition()
            assert value or running, f"it ended before {what}:\n{self.log(this_run=True)}"
            return value

        return wait_until(check, what, seconds=200)

    def wait_for_line(self, text: str) -> None:
        self.wait_for(lambda: text in self.log(this_run=True), f"printing {text!r}")

    def family(self) -> list[psutil.Process]:
        """It and all that it started, with the orphans in their sessions, as far as still alive."""
        if self.running:
            with suppress(psutil.NoSuchProcess):
                leader = psutil.Process(self.pid)
                kin = {leader, *leader.children(recursive=True)}
                sessions = {process.pid for process in kin}
                self._seen |= kin | {p for p in psutil.process_iter() if _session(p) in sessions}
        self._seen = set(filter(is_alive, self._seen))
        return list(self._seen)

    def signal(self, number: int) -> None:
        self.family()  # Once it is dead, nothing tells which processes were its own.
        self._process.send_signal(number)

    def wait(self) -> int:
        return self._process.wait(120)

    def kill(self) -> None:
        """kill -9, of this one process."""
        self.signal(signal.SIGKILL)
        self.wait()

    def end(self, number: int) -> None:
        """Stop it with this signal, and fail if anything that it started stays behind."""
        try:
            if self.running:
                self.signal(number)
                self.signal(signal.SIGCONT)
                self.wait()
            wait_until(lambda: not self.family(), "its processes to end", seconds=20)
        finally:
            for process in self.family():
                print("left behind:", process.pid, command_of(process))
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def _session(process: psutil.Process) -> int | None:
    try:
        return os.getsid(process.pid)
    except OSError:
        return None


def leads_session(process: psutil.Process) -> bool:
    return _session(process) == process.pid
