"""A runner's entry point: `python -m mrjobs.runner.main CHANNEL LIFELINE`, both descriptors.

Imports wait until they are needed. The guard should be small, and confinement binds only the
threads that start after it, which importing Polars does.
"""

import contextlib
import os
import resource
import sys
from importlib.util import find_spec
from pathlib import Path

from mrjobs.runner.descriptors import allow_many_open_files
from mrjobs.runner.guard import fork_under_guard

NICENESS = 5
HEAVY_MODULES = ("polars", "numpy", "mrjobs.engine.task")


def main() -> None:
    channel, *lifeline = map(int, sys.argv[1:])
    del sys.argv[1:]
    if lifeline:  # Otherwise it is already guarded and confined: see `_start_afresh`.
        fork_under_guard(lifeline[0], channel)
        _give_way()
        allow_many_open_files()

    from mrjobs.runner.line import Line
    from mrjobs.runner.wire import Setup

    line = Line(channel)
    if lifeline and isinstance(setup := line.receive(), Setup) and setup.rules is not None:
        from mrjobs.runner.confine import confine

        _write_bytecode()
        confine(Path(os.fsdecode(setup.folder)), setup.rules)
        _start_afresh(channel)

    from mrjobs.runner.orders import serve

    serve(line)


def _start_afresh(channel: int) -> None:
    """What was open before confinement, even the interpreter, is still on a writable mount."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.set_inheritable(channel, True)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "mrjobs.runner.main", str(channel)])


def _give_way() -> None:
    """Let the host's other work go first for CPU and, if memory runs out, be killed first."""
    niceness = os.nice(NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Where Linux shares the CPU by session, only the session's own niceness counts.
    for name, value in (("autogroup", niceness), ("oom_score_adj", 900)):
        with contextlib.suppress(OSError):
            Path("/proc/self", name).write_text(str(value))


def _write_bytecode() -> None:
    """Some installers leave no bytecode, and a confined runner would compile it at every start."""
    specs = filter(None, map(find_spec, HEAVY_MODULES))
    missing = [
        Path(spec.cached) for spec in specs if spec.cached and not Path(spec.cached).exists()
    ]
    if any(os.access(cached.parent.parent, os.W_OK) for cached in missing):
        import subprocess

        subprocess.run([sys.executable, "-P", "-c", f"import {','.join(HEAVY_MODULES)}"])


if __name__ == "__main__":
    main()
