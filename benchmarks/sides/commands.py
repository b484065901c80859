"""mrjobs from a cold start."""

import json
import subprocess
import sys

from benchmarks import JOBS


def command(*words):
    return subprocess.check_output(
        [sys.executable, "-m", "mrjobs", *words], stdin=subprocess.DEVNULL, text=True
    )


def pairs_of(json_lines):
    rows = json.loads("[" + ",".join(json_lines.splitlines()) + "]")
    return [(row["key"], row["value"]) for row in rows]


def run(folder, job):
    return pairs_of(command("run", JOBS / job, folder))
