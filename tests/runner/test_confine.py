"""The ways of confining that this machine would not choose by itself."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from mrjobs.runner.confine import can_confine
from tests.support.processes import output_of

PROBE = """
import ctypes, os, socket, sys
from pathlib import Path
from mrjobs.runner import confine, isolate
from mrjobs.runner.wire import Rules

folder, situation = Path(sys.argv[1]), sys.argv[2]
confine.landlock_abi()
if situation == "no namespaces":
    isolate.isolate = lambda *_, **__: False
elif situation == "older kernel":
    confine.landlock_abi = lambda: confine.ABI_SIGNALS
elif os.geteuid() == 0:
    os.chown(folder, 65534, 65534)
    os.setgid(65534)
    os.setuid(65534)
    ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)  # Dumpable again, as a process started so would be.
(folder / "work").mkdir()
(folder / "data").touch()
listener = socket.create_server(str(folder / "socket"), family=socket.AF_UNIX)
confine.confine(folder, Rules(readable=(bytes(folder / "data"),)))

for name, action in {
    "read": (folder / "data").read_bytes,
    "scratch": lambda: Path("mine").write_text("x"),
    "write": lambda: (folder / "data").write_text("x"),
    "chmod": lambda: (folder / "data").chmod(0o777),
    "utime": lambda: os.utime(folder / "data"),
    "connect": lambda: socket.socket(socket.AF_UNIX).connect(str(folder / "socket")),
}.items():
    try:
        action()
        print(name)
    except OSError:
        pass
"""


@pytest.mark.skipif(not can_confine(), reason="needs Linux 6.12 with Landlock")
@pytest.mark.parametrize("situation", ["no namespaces", "older kernel", "ordinary user"])
def test_it_can_only_read_its_root_and_write_its_scratch(situation):
    # Not under pytest's own folder, which another user could not enter.
    with tempfile.TemporaryDirectory() as folder:
        allowed = output_of([sys.executable, "-c", PROBE, Path(folder), situation], os.environ)
    assert allowed.split() == ["read", "scratch"]
