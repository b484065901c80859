"""How much a task holds in memory before it moves on or spills. None of it changes a result."""

from dataclasses import dataclass, replace

from mrjobs.limits import KB, MB


@dataclass(frozen=True)
class Budget:
    """Sizes are of columns. Sorting or grouping them takes a few times as much at its peak."""

    buffer_rows: int = 16_384  # Pairs held as Python objects, which should fit the CPU's cache.
    buffer: int = 8 * MB  # The same, for large values.
    combine: int = 32 * MB  # Pairs that are combined in one go.
    spill: int = 48 * MB  # Map output that is bucketed in one go.
    sort: int = 144 * MB  # A reducer's input that is sorted in one go.
    window: int = 4 * MB  # Sorted rows that are reduced at once.
    one_key: int = 8 * MB  # More than this under one key is streamed from disk.
    chunk: int = 256 * KB

    def within(self, memory: int | None) -> "Budget":
        """This budget, made smaller if a task may use only `memory` bytes."""
        if memory is None:
            return self
        # The interpreter and its libraries take about 128 MB before any data arrives.
        most = max((memory - 128 * MB) // 8, 4 * MB)
        return replace(
            self,
            combine=min(self.combine, most),
            spill=min(self.spill, most),
            sort=min(self.sort, most),
        )

    def for_lists(self) -> "Budget":
        """This budget for states that are lists: merging them takes many times their size."""
        return replace(self, combine=self.combine // 2, spill=self.spill // 3, sort=self.sort // 5)


DEFAULT = Budget()
