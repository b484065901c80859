"""`make soak`: eight clients run mixed jobs while the cluster's own processes are killed at random.

It passes if every result is right, no job is stuck, and memory, open files and disk stay flat.
A restart would hide a leak, so the kills stop well before the end. Each job is deleted once it has
been checked, since history is meant to grow.
"""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

import mrjobs
from benchmarks.soak_jobs import Case, make_cases
from mrjobs.limits import MB
from tests.support.cluster import Cluster
from tests.support.processes import command_of
from tests.support.waiting import wait_until

CLIENTS = 8
NODES = ("b", "c", "d")
VICTIMS = (
    "runner",
    "runner",
    "node",
    "node",
    "coordinator",
    "beat",
    "web",
    "broker",
    "flower",
    "up",
)
KILLING = (0.2, 0.7)  # As fractions of the run.
STUCK_SECONDS = 300
PERIODS = 10
# The last period may exceed the second, the calm one after warming up, by a quarter and this much.
# Runners are judged apart: a node starts more as work overlaps, which would drown out a leak.
SLACK = {
    "services MB": 0,
    "runners": 2 * len(NODES),
    "largest runner MB": 0,
    "open files": 20,
    "disk MB": 10,
}


@dataclass
class Period:
    jobs: int = 0
    slowest: float = 0.0
    kills: Counter[str] = field(default_factory=Counter)
    samples: list[dict[str, float]] = field(default_factory=list)

    def typical(self, figure: str) -> float:
        return statistics.median([sample[figure] for sample in self.samples] or [float("nan")])


class Soak:
    def __init__(self, cluster: Cluster, cases: list[Case], seconds: float, seed: int) -> None:
        self.cluster, self.cases, self.seconds, self.seed = cluster, cases, seconds, seed
        self.periods = [Period() for _ in range(PERIODS)]
        self.problems: list[str] = []
        self.began = time.monotonic()
        self.over = threading.Event()
        self.counting = threading.Lock()

    @property
    def fraction(self) -> float:
        return (time.monotonic() - self.began) / self.seconds

    @property
    def period(self) -> Period:
        return self.periods[min(int(self.fraction * PERIODS), PERIODS - 1)]

    def run(self, pause: float) -> None:
        clients = [threading.Thread(target=self.be_a_client, args=[n]) for n in range(CLIENTS)]
        for client in clients:
            client.start()
        choose, next_kill = random.Random(self.seed), 0.0
        try:
            while self.fraction < 1:
                self.period.samples.append(self.measure())
                if KILLING[0] <= self.fraction < KILLING[1] and time.monotonic() >= next_kill:
                    self.kill(choose.choice(VICTIMS), choose)
                    next_kill = time.monotonic() + choose.uniform(0, 2 * pause)
                time.sleep(1)
        finally:
            self.over.set()
            for client in clients:
                client.join()

    def be_a_client(self, number: int) -> None:
        choose = random.Random(f"{self.seed} {number}")
        with mrjobs.Client(self.cluster.url, self.cluster.token) as client:
            while not self.over.is_set():
                case, began = choose.choice(self.cases), time.monotonic()
                try:
                    case.run(client, STUCK_SECONDS)
                except Exception as error:
                    self.problems.append(f"{case.name}: {error!r:.500}")
                    self.over.wait(1)
                with self.counting:
                    self.period.jobs += 1
                    self.period.slowest = max(self.period.slowest, time.monotonic() - began)

    def kill(self, victim: str, choose: random.Random) -> None:
        node = self.cluster.nodes[choose.choice(NODES)]
        self.period.kills[victim] += 1
        if victim in ("up", "node"):
            host = self.cluster if victim == "up" else node
            host.kill()
            # Some nodes are back before their lease has run out, and some after.
            time.sleep(choose.choice([0, 0, 8]))
            host.start()
        else:
            for process in (
                node.runners()[:1] if victim == "runner" else [self.cluster.part(victim)]
            ):
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def measure(self) -> dict[str, float]:
        services = files = disk = 0
        runners = []
        for host in self.cluster.nodes.values():
            its_runners = host.runners()
            for process in host.family():
                with suppress(psutil.Error):
                    files += process.num_fds()
                    if process in its_runners:
                        runners.append(process.memory_info().rss)
                    elif "mrjobs.runner.main" not in command_of(process):  # Not a runner's guard.
                        services += process.memory_info().rss
            for path in _files(host.home):
                with suppress(OSError):
                    disk += path.stat().st_size
        figures = (services / MB, len(runners), max(runners, default=0) / MB, files, disk / MB)
        return dict(zip(SLACK, figures, strict=True))

    def check_the_end(self) -> None:
        self.problems += [
            f"left: {job['id']}, {job['state']}" for job in self.cluster.client.jobs()
        ]
        try:
            scratch = [host.scratch for host in self.cluster.nodes.values()]
            wait_until(
                lambda: not any(any(folder.iterdir()) for folder in scratch), "empty scratch"
            )
        except AssertionError as error:
            self.problems.append(str(error))
        for figure, slack in SLACK.items():
            first, last = self.periods[1].typical(figure), self.periods[-1].typical(figure)
            if not last <= 1.25 * first + slack:
                self.problems.append(f"{figure} grew from {first:.0f} to {last:.0f}")

    def report(self) -> None:
        print("| until, s | jobs | slowest, s | kills |", " | ".join(SLACK), "|")
        print("|---" * (4 + len(SLACK)) + "|")
        for number, period in enumerate(self.periods, 1):
            cells = [self.seconds * number / PERIODS, period.jobs, period.slowest]
            cells += [period.kills.total(), *map(period.typical, SLACK)]
            print("|", " | ".join(f"{cell:,.0f}" for cell in cells), "|")
        kills = sum((period.kills for period in self.periods), Counter())
        print(f"\n{sum(period.jobs for period in self.periods):,} jobs; kills: {dict(kills)}")
        print(
            *self.problems or ["Every result was right, and nothing was stuck or grew."], sep="\n"
        )


def _files(folder: Path) -> list[Path]:
    # Unlike rglob, this passes over folders that vanish meanwhile.
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--pause", type=float, default=6, help="mean seconds between kills")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="mrjobs-soak-"))
    with Cluster(folder, slots=0, roots=(), lease=6) as cluster:
        for node in [cluster.add_node(name, slots=1, wait=False) for name in NODES]:
            node.wait_until_online()
        soak = Soak(
            cluster, make_cases(cluster, NODES, options.seed), options.seconds, options.seed
        )
        soak.run(options.pause)
        soak.check_the_end()
    soak.report()
    if soak.problems:
        sys.exit(f"The soak failed. Its homes and logs are in {folder}.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
