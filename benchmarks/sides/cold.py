"""The peers from a cold start: a new process for each run."""

import json
import re
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from benchmarks.answers import Digest, Reported, digest

_WORD_COUNT = """
import json, pathlib, sys
from benchmarks.sides.{side} import word_count
print(json.dumps(dict(word_count(pathlib.Path(sys.argv[1])))), flush=True)
"""
_READ_MATRIX = """
X = read($1, format="csv", header=FALSE, data_type="matrix")
weighted = sum((X %*% seq(1, ncol(X))) * seq(1, nrow(X)))
print("answer " + nrow(X) + " " + ncol(X) + " " + sum(X) + " " + weighted)
"""


def word_count(folder, side):
    """Timed until the answer is printed; shutting down is not counted."""
    began = time.perf_counter()
    program = [sys.executable, "-c", _WORD_COUNT.format(side=side), folder]
    with subprocess.Popen(program, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        answer = json.loads(process.stdout.readline())
        seconds = time.perf_counter() - began
    return Reported(seconds, digest(answer))


def systemds_read_matrix(folder):
    """Its own figure for the read, without starting the JVM or compiling the script."""
    package = Path(find_spec("systemds").origin).parent
    Path("read.dml").write_text(_READ_MATRIX)
    program = [
        *("java", "--add-modules=jdk.incubator.vector"),
        *("-cp", f"{package}/SystemDS.jar:{package}/lib/*", "org.apache.sysds.api.DMLScript"),
        *("-f", "read.dml", "-exec", "singlenode", "-stats", "-args", folder / "matrix.csv"),
    ]
    output = subprocess.check_output(program, stdin=subprocess.DEVNULL, text=True)
    rows, columns, *sums = re.search(r"^answer (.*)", output, re.MULTILINE)[1].split()
    seconds = float(re.search(r"Cache times \(ACQr.*:\s*([\d.]+)/", output)[1])
    return Reported(seconds, Digest([int(rows), int(columns)], [float(each) for each in sums]))
