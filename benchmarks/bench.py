"""One sitting: the cluster and the contenders, each started once, and how they are timed."""

import os
import statistics
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks import INPUTS, inputs
from benchmarks.contenders import Contender, Run, RunFailed, peers_python
from benchmarks.report import Measure, Row, Verdict
from tests.support.cluster import Cluster

_WARM_UP_SCALE = 0.01
_SETTLED_SECONDS = 4.0  # A first run longer than this has warmed up along the way, and counts.
_MORE_RUNS = 5  # Short runs are noisy, so a row has up to this many times as many,
_MORE_SECONDS = 15.0  # for as long as an entrant has used less than this.
_OUR_SIDES = ("client", "library", "commands")


@dataclass(frozen=True)
class Entrant:
    """`call` is `SIDE.FUNCTION` in `benchmarks.sides`."""

    label: str
    call: str
    options: Mapping[str, Any] = field(default_factory=dict)
    cold: bool = False  # It starts afresh each time, so nothing can be warmed.


@dataclass(frozen=True)
class Target:
    """Ours must be `factor` times as fast as the fastest entrant whose label begins so."""

    factor: float
    against: str | tuple[str, ...]

    def judge(self, measures: Sequence[Measure]) -> Verdict:
        rivals = [measure for measure in measures[1:] if measure.label.startswith(self.against)]
        rival = min(rivals, key=lambda measure: measure.seconds)
        ratio = rival.seconds / measures[0].seconds
        return Verdict(f"{self.factor:.2g}× {rival.label}", f"{ratio:.2f}×", ratio >= self.factor)


@dataclass(frozen=True)
class Workload:
    title: str
    input: str
    entrants: Sequence[Entrant]  # Ours first.
    targets: Sequence[Target] = ()
    size: float = 1  # Times the input's usual size.
    patience: float = 40  # Once an entrant has run for this many seconds, it is not run again.

    def __call__(self, bench: "Bench") -> Row:
        return bench.compare(self, bench.input(self.input, self.size))


class Bench(ExitStack):
    def __init__(self, scale: float, runs: int, *, only_ours: bool = False) -> None:
        super().__init__()
        self.scale = scale
        self.runs = runs
        self.only_ours = only_ours
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="mrjobs-bench-")))
        self._contenders: dict[str, Contender] = {}

    def input(self, name: str, size: float = 1) -> Path:
        """Its folder, with every file read once, so that whoever runs first pays for no disk."""
        folder = inputs.prepare(name, size * self.scale)
        for path in folder.iterdir():
            with path.open("rb") as file:
                while file.read(2**20):
                    pass
        return folder

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    @cached_property
    def cluster(self) -> Cluster:
        """`mrjobs up` on every core, with the inputs as the root `data`."""
        INPUTS.mkdir(parents=True, exist_ok=True)
        roots = [f"data={INPUTS}", "out={data}:rw"]
        return self.enter_context(Cluster(self.new_folder(), slots=os.cpu_count(), roots=roots))

    def _start(self, side: str, cluster: Cluster | None) -> Contender:
        env = {"TMPDIR": str(self.scratch), "MRJOBS_HOME": str(self.scratch / "home")}
        if cluster is None:
            return Contender(sys.executable if side in _OUR_SIDES else peers_python(), side, env)
        env |= {"MRJOBS_HOME": str(cluster.home), "BENCH_OUTPUT": str(cluster.data)}
        return Contender(sys.executable, side, env, [node.pid for node in cluster.nodes.values()])

    @contextmanager
    def on(self, cluster: Cluster) -> Iterator[None]:
        """For a while, the side `client` talks to this cluster."""
        usual = self._contenders.pop("client", None)
        try:
            with closing(self._start("client", cluster)) as self._contenders["client"]:
                yield
        finally:
            self._contenders.pop("client", None)
            if usual:
                self._contenders["client"] = usual

    def run(self, entrant: Entrant, folder: Path, *, check: bool = True) -> Run:
        """With `check`, its answer is digested and its memory watched, which slows it a little."""
        side, function = entrant.call.split(".")
        if side not in self._contenders:
            contender = self._start(side, self.cluster if side == "client" else None)
            self._contenders[side] = self.enter_context(closing(contender))
        return self._contenders[side].run(function, folder, entrant.options, check=check)

    def compare(self, workload: Workload, folder: Path, *, warm_up: bool = True) -> Row:
        """Run the entrants in turn, round after round, so that all meet the same conditions."""
        entrants = [
            entrant
            for entrant in workload.entrants
            if not self.only_ours or entrant.call.startswith(_OUR_SIDES)
        ]
        small = inputs.prepare(workload.input, min(self.scale, _WARM_UP_SCALE))
        runs: dict[str, list[Run]] = {}
        firsts: list[Run] = []
        try:
            for entrant in entrants:
                if warm_up and not entrant.cold:
                    self.run(entrant, small, check=False)
                firsts.append(self.run(entrant, folder))
                settled = entrant.cold or firsts[-1].seconds > _SETTLED_SECONDS
                runs[entrant.label] = firsts[-1:] if settled else []
            while due := [e for e in entrants if self._is_due(runs[e.label], workload.patience)]:
                for entrant in due:
                    runs[entrant.label].append(self.run(entrant, folder, check=False))
        except RunFailed as error:
            print(error, file=sys.stderr)
            return Row(workload.title, problems=[f"{entrant.label} failed"])
        measures = list(map(measure_of, runs, runs.values(), firsts))
        targets = () if len(entrants) < len(workload.entrants) else workload.targets
        verdicts = [target.judge(measures) for target in targets]
        return Row(workload.title, measures, verdicts, disagreements(list(runs), firsts))

    def _is_due(self, runs: list[Run], patience: float) -> bool:
        if not runs:
            return True
        spent = sum(run.seconds for run in runs)
        wanted = self.runs * (_MORE_RUNS if spent < _MORE_SECONDS else 1)
        return len(runs) < wanted and spent < patience


def measure_of(label: str, runs: Sequence[Run], checked: Run | None = None) -> Measure:
    """Its memory is that of the `checked` run, which is by default the first."""
    return Measure(
        label,
        statistics.median(run.seconds for run in runs),
        [run.seconds for run in runs],
        (checked or runs[0]).memory,
    )


def disagreements(labels: Sequence[str], runs: Sequence[Run]) -> list[str]:
    answers = [(label, run.digest) for label, run in zip(labels, runs, strict=True) if run.digest]
    return [
        f"{answers[0][0]} and {label} give different answers: {answers[0][1]}, {digest}"
        for label, digest in answers[1:]
        if not digest.agrees_with(answers[0][1])
    ]
