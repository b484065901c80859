"""What was measured, as JSON that can be kept and as Markdown that can be read."""

import datetime
import importlib.metadata
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

import psutil
from msgspec import Struct

import mrjobs
from benchmarks import CACHE

_PEERS = ("pyspark", "dask", "duckdb", "polars", "pandas", "systemds")


class Measure(Struct):
    label: str
    seconds: float  # The median.
    runs: list[float]
    memory: int = 0  # Of all its processes together.


class Verdict(Struct):
    target: str
    reached: str
    met: bool


class Row(Struct):
    title: str
    measures: list[Measure] = []  # Ours first.
    verdicts: list[Verdict] = []
    problems: list[str] = []  # Failed runs and wrong answers: the figures then mean nothing.
    skipped: str = ""


class Results(Struct, kw_only=True):
    version: int = 1
    command: str
    setting: str
    rows: dict[str, Row] = {}


def describe_setting() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    folders = [str(folder) for folder in CACHE.glob("peers/lib/*/site-packages")]
    found = {d.name.lower(): d.version for d in importlib.metadata.distributions(path=folders)}
    peers = "".join(f", {name} {found[name]}" for name in _PEERS if name in found)
    return (
        f"{datetime.date.today()}; {os.cpu_count()} cores of "
        f"{model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}; "
        f"Python {platform.python_version()}, mrjobs {mrjobs.__version__}{peers}"
    )


HEADING = (
    "| Workload | Contender | Seconds | Runs | Peak MB | Time ÷ first | Target |\n"
    "|---|---|--:|--:|--:|--:|---|"
)


def lines_of(row: Row) -> Iterator[str]:
    notes = [f"{v.target}: {v.reached}, {'met' if v.met else '**missed**'}" for v in row.verdicts]
    notes = [f"**{problem}**" for problem in row.problems] or notes
    notes = [f"skipped: {row.skipped}"] if row.skipped else notes
    for n in range(max(len(row.measures), len(notes))):
        cells = [""] * 5
        if n < len(row.measures):
            measure = row.measures[n]
            cells = [
                measure.label,
                f"{measure.seconds:.3g}",
                str(len(measure.runs)),
                f"{measure.memory / 2**20:,.0f}" if measure.memory else "",
                f"{measure.seconds / row.measures[0].seconds:.2f}" if n else "",
            ]
        yield "| " + " | ".join(["" if n else row.title, *cells, "".join(notes[n : n + 1])]) + " |"


def markdown(results: Results) -> str:
    lines = [line for row in results.rows.values() for line in lines_of(row)]
    return "\n".join([f"`{results.command}` on {results.setting}.", "", HEADING, *lines])
