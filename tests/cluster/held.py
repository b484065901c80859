"""A word count that stops at a gate, so that a fault can strike at a known point of a job."""

import random
import re
from collections import Counter
from typing import NamedTuple

from tests.support.cluster import Cluster
from tests.support.waiting import Gate, wait_until

HOLD = """
import os
import time

from mrjobs import job


def hold(phase):
    if phase == job.args["hold"] and not os.path.exists(job.args["gate"]):
        print(f"holding on {job.node} in {os.getpid()}.", flush=True)
        while not os.path.exists(job.args["gate"]):
            time.sleep(0.02)
"""

WORD_COUNT = (
    HOLD
    + """

def map_line(line, emit):
    job.count("lines")
    for word in line.split():
        emit(word, 1)
    hold("every map")
    if line == "end":
        hold("one map")


def reducer(word, ones):
    job.count("words")
    hold("reduce")
    return sum(ones)
"""
)


class Holder(NamedTuple):
    node: str
    pid: int


def holders(job, at_least: int = 1) -> list[Holder]:
    """Wait until this many attempts have come to the gate."""

    def arrived() -> list[Holder]:
        status = job.status()
        assert status["state"] in ("queued", "running"), status
        found = re.findall(r"holding on (\S+) in (\d+)\.", job.logs())
        return [Holder(node, int(pid)) for node, pid in found] if len(found) >= at_least else []

    return wait_until(arrived, f"{at_least} attempts at the gate")


def attempts(job, **wanted) -> list[dict]:
    return [a for a in job.attempts() if wanted.items() <= a.items()]


def wait_for_attempts(job, **wanted) -> list[dict]:
    return wait_until(lambda: attempts(job, **wanted), f"an attempt with {wanted}")


class HeldCount:
    def __init__(self, cluster: Cluster, folder: str, gate: Gate) -> None:
        self.cluster = cluster
        self.folder = folder
        self.gate = gate
        self.lines: list[str] = []

    def write(self, name: str, nodes: str | list[str], *, ends: bool = False) -> None:
        """A file of four splits on each of these nodes. "one map" stops where a file `ends`."""
        choose = random.Random(name)
        lines = [" ".join(f"w{choose.randrange(300):03}" for _ in range(8)) for _ in range(90)]
        lines += ["end"] * ends
        self.lines += lines
        for node in nodes:
            self.cluster.nodes[node].write(f"{self.folder}/{name}", "\n".join(lines) + "\n")

    def replicate(self, nodes: str | list[str] = "bc") -> None:
        for name in ("1.txt", "2.txt", "3.txt"):
            self.write(name, nodes, ends=name == "3.txt")

    def submit(self, hold: str, script: str = WORD_COUNT, **options):
        args = {"hold": hold, "gate": str(self.gate.path)}
        options = {"args": args, "split_size": 1000, "reducers": 8} | options
        self.job = self.cluster.client.submit(self.cluster.script(script), self.folder, **options)
        return self.job

    def wait_for_the_other_maps(self) -> None:
        def all_but_one() -> bool:
            phases = self.job.status()["phases"]
            return bool(phases) and phases[0]["done"] == phases[0]["total"] - 1 > 0

        wait_until(all_but_one, "all map tasks but one")

    @property
    def words(self) -> dict[str, int]:
        return dict(Counter(" ".join(self.lines).split()))

    def finishes_right(self) -> None:
        """Open the gate, and expect the result and counters of a run without faults."""
        self.gate.open()
        try:
            assert self.job.result(timeout=120).to_dict() == self.words
            counters = self.job.status()["counters"]
            assert counters == {"lines": len(self.lines), "words": len(self.words)}
            assert not attempts(self.job, state="running")
        except BaseException:
            print(self.job.status(), self.job.logs(), *self.job.attempts(), sep="\n")
            raise
