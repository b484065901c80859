"""Running the real command, with its output on pipes or on a terminal."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
import textwrap
from contextlib import suppress

import pytest

from tests.support import processes


@pytest.fixture
def alone(tmp_path):
    """The environment of a machine with no server."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    return processes.clean_environment(tmp_path / "home", {"TMPDIR": str(scratch)})


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        (tmp_path / name).write_text(textwrap.dedent(text))
        return tmp_path / name

    return write_file


@pytest.fixture
def command(tmp_path, alone):
    def run(*words, **options):
        return processes.run([*processes.MRJOBS, *words], alone, cwd=tmp_path, **options)

    return run


@pytest.fixture
def on_terminal(tmp_path):
    """Runs a command on an 80-column terminal, and gives all that it sent there."""

    def run(words, env, when_shown=None, then=None):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        env = env | {"TERM": "xterm", "COLUMNS": "80"}
        words = [*processes.MRJOBS, *map(str, words)]
        with subprocess.Popen(
            words, env=env, cwd=tmp_path, stdout=theirs, stderr=theirs
        ) as process:
            os.close(theirs)
            shown = b""
            with suppress(OSError):  # How Linux ends a terminal's output.
                while chunk := os.read(ours, 65536):
                    shown += chunk
                    if then and when_shown.encode() in shown:
                        then = then() and None
        os.close(ours)
        assert process.returncode == 0, shown
        return shown.decode().replace("\r\n", "\n")

    return run
