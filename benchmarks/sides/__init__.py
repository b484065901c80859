"""One module for each contender. A function takes the input's folder and returns the answer.

`client`, `library` and `commands` are ours and run in our environment; the rest run in the peers'.
"""

import os
from pathlib import Path

CORES = os.cpu_count() or 1


def files_of(folder: Path) -> list[str]:
    return sorted(str(file) for file in folder.iterdir())


def bytes_a_partition(folder: Path) -> int:
    """Two partitions a core, but none so large as to strain memory."""
    total = sum(file.stat().st_size for file in folder.iterdir())
    # Rounded down: Dask makes three partitions of a file that is a byte short of four.
    return min(max(total // (2 * CORES), 2**16), 2**26)
