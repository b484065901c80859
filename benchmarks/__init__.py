"""mrjobs beside its peers: `python -m benchmarks`. docs/benchmarks.md gives the method.

`workloads` is the table of what is compared, `growth` and `placement` are the rows that need a
procedure of their own, and `bench` times them. `jobs` holds our scripts and `sides` each
contender's way to do the work.
"""

from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
CACHE = PROJECT / ".bench"
INPUTS = CACHE / "inputs"
JOBS = PROJECT / "benchmarks" / "jobs"
