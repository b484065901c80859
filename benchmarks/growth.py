"""How time and memory grow with the input, the number of tasks and the number of nodes."""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from benchmarks import CACHE, INPUTS, JOBS, PROJECT, scheduler
from benchmarks.bench import Bench, Entrant, Workload, disagreements, measure_of
from benchmarks.inputs import apart
from benchmarks.report import Measure, Row, Verdict
from benchmarks.workloads import HEADLINE, WORD_COUNT, ours

_HOT_KEY = Workload("One key with half the values", "events", [ours("to_table", "hot_key.py")])


def tenfold(workload: Workload, checker: str, bench: Bench) -> Row:
    """Ours at its usual size and at ten times that, where a quick peer checks the answer."""
    entrant = workload.entrants[0]
    usual = replace(workload, entrants=[entrant], targets=(), patience=4)(bench)
    if usual.problems:
        return usual
    folder = bench.input(workload.input, 10)
    runs = [bench.run(entrant, folder)]
    while len(runs) < bench.runs and sum(run.seconds for run in runs) < 12:
        runs.append(bench.run(entrant, folder, check=False))
    base, large = usual.measures[0], measure_of("10× the input", runs)
    growth = large.seconds / base.seconds
    verdicts = [Verdict("at most 11× the time", f"{growth:.1f}×", growth <= 11)]
    if entrant.call.startswith("client."):  # `read_matrix` has no slots, and returns 1.6 GB.
        most = max(run.largest_server for run in runs)
        verdicts.append(Verdict("under 1 GB a slot", f"{most / 2**20:,.0f} MB", most < 2**30))
    check = bench.run(Entrant("the check", checker), folder)
    problems = disagreements([entrant.label, checker], [runs[0], check])
    return Row(workload.title, [base, large], verdicts, problems)


def rerun(bench: Bench) -> Row:
    entrant = replace(WORD_COUNT, options={**WORD_COUNT.options, "reuse": True})
    words, more = bench.input("words", 10), bench.input("more-words", 0.1)
    bench.run(WORD_COUNT, bench.input("tiny"), check=False)
    # A folder of its own, so that nothing kept from an earlier run applies.
    with tempfile.TemporaryDirectory(prefix="rerun-", dir=INPUTS) as name:
        folder = Path(name)
        (folder / "old.txt").hardlink_to(words / "words.txt")
        first, again = bench.run(entrant, folder), []
        for n in range(bench.runs):
            shutil.copy(more / "words.txt", folder / f"new-{n}.txt")
            again.append(bench.run(entrant, folder))
        check = bench.run(Entrant("Polars", "frames.word_count"), folder)
    measures = [measure_of("1% added", again), measure_of("first run", [first])]
    ratio = first.seconds / measures[0].seconds
    verdict = Verdict("10× the first run", f"{ratio:.1f}×", ratio >= 10)
    problems = disagreements(["the re-run", "Polars"], [again[-1], check])
    return Row("Re-run of the 1.2 GB word count", measures, [verdict], problems)


def many_tasks(bench: Bench) -> Row:
    folder = bench.input("small", 4)
    sizes = [file.stat().st_size for file in folder.iterdir()]
    bench.run(WORD_COUNT, bench.input("tiny"), check=False)
    began = time.perf_counter()
    job = bench.cluster.client.submit(
        JOBS / "file_sizes.py", f"data/{folder.name}", partition_max=1
    )
    answer = job.result().to_dict()
    seconds = time.perf_counter() - began
    maps = (attempt for attempt in job.attempts() if attempt["stage"] == 0)
    ends = sorted(datetime.fromisoformat(attempt["finished_at"]).timestamp() for attempt in maps)
    span = max(1, len(ends) // 20)
    gaps = [ends[start + span] - ends[start] for start in range(0, len(ends) - span, span)]
    slowdown, rate = (ends[-1] - ends[-1 - span]) / gaps[0], len(sizes) / seconds
    # How much one thousand differs from the next, to read the ratio by.
    noise = statistics.pstdev(gaps) / statistics.mean(gaps)
    verdicts = [
        Verdict("150 tasks a second", f"{rate:.0f}", rate >= 150),
        Verdict(
            f"the last {span:,} no slower than the first",
            f"{slowdown:.2f}× the time (spread ±{noise:.0%})",
            slowdown <= 1,
        ),
    ]
    problems = [] if answer == {".txt": sum(sizes)} else [f"wrong answer: {answer}"]
    measures = [Measure("mrjobs", seconds, [seconds])]
    return Row(f"{len(sizes):,} one-file tasks", measures, verdicts, problems)


def simulated(bench: Bench) -> Row:
    nodes, tasks = max(3, round(1000 * bench.scale)), max(10, round(1_000_000 * bench.scale))
    found = apart(scheduler.simulate, nodes, tasks)
    mean, p99 = found["mean_us"], found["p99_us"]
    verdicts = [
        Verdict("under 100 µs an event", f"{mean:.0f} µs", mean < 100),
        Verdict("under 1 ms a task at p99", f"{p99:.0f} µs", p99 < 1000),
    ]
    return Row(f"The scheduler alone: {nodes:,} nodes, {tasks:,} tasks", verdicts=verdicts)


def page_times(bench: Bench) -> Row:
    jobs, tasks = (max(10, round(count * bench.scale)) for count in (100_000, 20_000))
    command = [sys.executable, "-m", "benchmarks.pages", f"--jobs={jobs}", f"--tasks={tasks}"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, cwd=PROJECT, check=False)
    (CACHE / "pages.log").write_text(done.stdout)
    title = f"Every page and API list: {jobs:,} jobs, one with {tasks:,} tasks"
    if not (slowest := re.search(r"The slowest took (\d+ ms)", done.stdout)):
        return Row(title, problems=["benchmarks.pages failed"])
    return Row(title, verdicts=[Verdict("under 200 ms", slowest[1], done.returncode == 0)])


_CHECKERS = {
    "wordcount": "frames.word_count",
    "wordcount-batch": "frames.word_count",
    "sessions": "frames.sessions",
    "groupby": "frames.group_by",
    "moments": "frames.moments",
    "read-matrix": "frames.polars_matrix",
    "small-files": "plain.word_count",
}

GROWTH = {
    **{f"{name}-10x": partial(tenfold, HEADLINE[name], peer) for name, peer in _CHECKERS.items()},
    "hot-key-10x": partial(tenfold, _HOT_KEY, "frames.hot_key"),
    "rerun": rerun,
    "many-tasks": many_tasks,
    "scheduler": simulated,
    "pages": page_times,
}
