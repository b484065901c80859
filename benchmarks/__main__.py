"""Time mrjobs beside its peers. Exits with 1 if a run fails or the answers differ."""

import argparse
import os
import shlex
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import msgspec
import pytest

from benchmarks import CACHE, report
from benchmarks.bench import Bench
from benchmarks.growth import GROWTH
from benchmarks.placement import PLACEMENT, WIDE_HOSTS
from benchmarks.report import Results, Row
from benchmarks.workloads import HEADLINE, WIDE

TABLES = {"headline": HEADLINE, "growth": GROWTH | PLACEMENT, "wide": WIDE | WIDE_HOSTS}
WORKLOADS = {name: run for table in TABLES.values() for name, run in table.items()}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=" ".join(f"{name}: {', '.join(table)}." for name, table in TABLES.items()),
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help="or a table; by default headline and growth")
    add("--scale", type=float, default=1, help="multiplies the size of every input (1)")
    add("--runs", type=int, default=3, help="timed runs of each contender (3)")
    add("--only-ours", action="store_true", help="leave the peers out of comparisons")
    add("--json", type=Path, help="where to save the results (.bench/results/TIME.json)")
    add("--show", type=Path, nargs="+", metavar="JSON", help="print saved results, run nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - TABLES.keys() - WORKLOADS.keys():
        parser.error(f"no such workload: {', '.join(sorted(unknown))} (--help lists them)")
    if not (arguments.scale > 0 and arguments.runs > 0):
        parser.error("--scale and --runs must be above 0")
    return arguments


def _measure(name: str, workload: Callable[[Bench], Row], bench: Bench) -> Row:
    """One row's trouble does not cost the others."""
    try:
        return workload(bench)
    except pytest.skip.Exception as reason:  # How the test harness says what this machine lacks.
        return Row(name, skipped=str(reason))
    except Exception as error:
        traceback.print_exc()
        return Row(name, problems=[f"failed with {type(error).__name__}"])


def main() -> int:
    arguments = _arguments()
    if arguments.show:
        saved = [msgspec.json.decode(file.read_bytes(), type=Results) for file in arguments.show]
        print("\n\n".join(map(report.markdown, saved)))
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the cluster is stopped.
    # With this set, every cold start would compile its modules again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    asked = arguments.names or ["headline", "growth"]
    names = dict.fromkeys(name for each in asked for name in TABLES.get(each, [each]))
    file = arguments.json or CACHE / "results" / time.strftime("%Y%m%d-%H%M%S.json")
    for folder in (CACHE, file.parent):
        folder.mkdir(parents=True, exist_ok=True)
    results = Results(command=shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]]), setting="")
    print(report.HEADING)
    with Bench(arguments.scale, arguments.runs, only_ours=arguments.only_ours) as bench:
        for name in names:
            results.rows[name] = _measure(name, WORKLOADS[name], bench)
            print(*report.lines_of(results.rows[name]), sep="\n", flush=True)
            results.setting = report.describe_setting()
            file.write_bytes(msgspec.json.format(msgspec.json.encode(results)))
    print(f"\n{results.setting}. Saved in {file}.")
    return int(any(row.problems for row in results.rows.values()))


if __name__ == "__main__":
    sys.exit(main())
