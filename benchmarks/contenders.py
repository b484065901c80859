"""Starting contenders, asking them for one run, and watching their memory meanwhile."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks import CACHE, PROJECT
from benchmarks.answers import Digest

_SAMPLE_SECONDS = 0.05
_SAMPLES_A_CENSUS = 10


class RunFailed(Exception):
    pass


class Run(NamedTuple):
    seconds: float
    digest: Digest | None
    memory: int
    largest_server: int  # The most that any one process of the cluster held: a slot's runner.


def peers_python() -> Path:
    """The interpreter of the peers' own environment, which is made on first use."""
    folder, wanted = CACHE / "peers", PROJECT / "benchmarks" / "peers.txt"
    python, installed = folder / "bin" / "python", folder / "peers.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print("installing the peers in", folder, file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", wanted], check=True)
        installed.write_text(wanted.read_text())
    return python


def _family(leaders: Sequence[int]) -> list[psutil.Process]:
    family = []
    for pid in leaders:
        with contextlib.suppress(psutil.Error):
            leader = psutil.Process(pid)
            family += [leader, *leader.children(recursive=True)]
    return family


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


class MemoryWatch(threading.Thread):
    """Samples the resident size of a contender, its servers and all their descendants."""

    def __init__(self, contender: int, servers: Sequence[int]) -> None:
        super().__init__(daemon=True)
        self.total = self.largest_server = 0
        self._leaders = ([contender], servers)
        self._families = [_family(leaders) for leaders in self._leaders]
        self._over = threading.Event()

    def __enter__(self) -> "MemoryWatch":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self.join()

    def run(self) -> None:
        for turn in itertools.count():
            over = self._over.wait(_SAMPLE_SECONDS)
            # Finding processes costs far more than reading their sizes.
            if turn % _SAMPLES_A_CENSUS == 3:
                self._families = [_family(leaders) for leaders in self._leaders]
            own, servers = ([_resident(p) for p in family] for family in self._families)
            self.total = max(self.total, sum(own) + sum(servers))
            self.largest_server = max([self.largest_server, *servers])
            if over:
                return


class Contender:
    """A `benchmarks.worker` process. `servers` are other processes that work for it."""

    def __init__(
        self, python: Path | str, side: str, env: Mapping[str, str], servers: Sequence[int] = ()
    ) -> None:
        self._log = CACHE / f"{side}.log"
        self._servers = servers
        loopback = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
        paths = {"PYTHONPATH": str(PROJECT), "PYSPARK_PYTHON": str(python)}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [python, "-m", "benchmarks.worker", side],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=env["TMPDIR"],
                env=os.environ | loopback | paths | dict(env),
            )

    def run(self, function: str, folder: Path, options: Mapping[str, Any], *, check: bool) -> Run:
        request = {"function": function, "folder": str(folder), "options": options, "check": check}
        memory = MemoryWatch(self._process.pid, self._servers)
        with memory if check else contextlib.nullcontext():
            print(json.dumps(request), file=self._process.stdin, flush=True)
            self._process.stdout.readline()  # The work is done; taking its digest is not watched.
        line = self._process.stdout.readline()
        reply = json.loads(line) if line else {"error": f"its process ended; see {self._log}"}
        if "error" in reply:
            raise RunFailed(reply["error"])
        digest = reply["digest"] and Digest(*reply["digest"])
        return Run(reply["seconds"], digest, memory.total, memory.largest_server)

    def close(self) -> None:
        if self._process.returncode is not None:
            return
        family = _family([self._process.pid])
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(20)
        self._process.kill()
        self._process.wait()
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.kill()
