"""How much memory a runner and its descendants hold.

Pages of mapped files are left out where the system tells them apart: the kernel can drop them.
Linux needs no psutil, which would add to the start of every `mrjobs run`.
"""

import contextlib
import os
import re
import sys
from pathlib import Path

from mrjobs.limits import KB

_RESIDENT = re.compile(rb"^Rss(?:Anon|Shmem):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^Pss_(?:Anon|Shmem):\s+(\d+)", re.MULTILINE)
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def host_memory() -> int:
    """The machine's memory, or the container's share of it."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for name in _CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            total = min(total, int(Path(name).read_text()))
    return total


def descendants(pid: int) -> list[int]:
    try:
        return _listed_descendants(pid)
    except OSError:
        # The kernel keeps no such lists, or a thread has just ended. This reads every process.
        import psutil

        with contextlib.suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        return []


def held_by(pids: list[int], limit: int) -> int:
    """Quick, and too high for forked processes, which share pages. Exact when above `limit`."""
    total = sum(_measure(pid, "status", _RESIDENT) for pid in pids)
    if total > limit and len(pids) > 1:
        return sum(
            _measure(pid, "smaps_rollup", _PROPORTIONAL) or _measure(pid, "status", _RESIDENT)
            for pid in pids
        )
    return total


def _listed_descendants(pid: int) -> list[int]:
    found = [pid]
    for parent in found:
        for thread in Path(f"/proc/{parent}/task").iterdir():
            found += map(int, (thread / "children").read_bytes().split())
    return found[1:]


def _measure(pid: int, name: str, pattern: re.Pattern[bytes]) -> int:
    if sys.platform != "linux":
        import psutil

        with contextlib.suppress(psutil.Error):
            return psutil.Process(pid).memory_info().rss
    with contextlib.suppress(OSError), Path(f"/proc/{pid}/{name}").open("rb", 0) as file:
        return KB * sum(map(int, pattern.findall(file.read(8 * KB))))
    return 0
