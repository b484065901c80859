"""Merges sorted runs of frames a window at a time, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from mrjobs.engine import frames

Place = tuple[Any, ...]
"""A row's values in the columns that the runs are sorted by."""


class Run(NamedTuple):
    first: Place  # No row sorts before this. The run is not opened until the merge gets there.
    chunks: list[Callable[[], pl.DataFrame]]

    def joined(self, count: int) -> "Run":
        """The same rows, read `count` chunks at a time."""
        if count <= 1:
            return self
        starts = range(0, len(self.chunks), count)
        return Run(self.first, [partial(_read_all, self.chunks[n : n + count]) for n in starts])


def _read_all(chunks: list[Callable[[], pl.DataFrame]]) -> pl.DataFrame:
    return frames.stack([read() for read in chunks])


def merge(runs: Iterable[Run], by: tuple[str, ...]) -> Iterator[list[pl.DataFrame]]:
    """Windows, each made of sorted slices of the runs. No row sorts before an earlier window's."""
    waiting = deque(sorted((run for run in runs if run.chunks), key=lambda run: run.first))
    cursors: list[_Cursor] = []
    while waiting or cursors:
        bound = min((cursor.last for cursor in cursors), default=None)
        while waiting and (bound is None or waiting[0].first <= bound):
            cursor = _Cursor(waiting.popleft(), by)
            if cursor.refill():
                cursors.append(cursor)
                bound = cursor.last if bound is None else min(bound, cursor.last)
        if not waiting:
            # Only a run with rows still unread can hold the others back.
            bound = min((cursor.last for cursor in cursors if cursor.unread), default=None)
        window = [rows for cursor in cursors if (rows := cursor.take(bound)) is not None]
        if window:
            yield window
        cursors = [cursor for cursor in cursors if cursor.refill()]


class _Cursor:
    def __init__(self, run: Run, by: tuple[str, ...]) -> None:
        self.unread = deque(run.chunks)
        self._by = by
        self._rows = pl.DataFrame()
        self._low_water = 0
        self._first: Place = ()
        self.last: Place = ()

    def refill(self) -> bool:
        """Whether any rows remain. Reading ahead keeps every window large, and so windows few."""
        while self.unread and len(self._rows) <= self._low_water:
            chunk = self.unread.popleft()()
            self._low_water = len(chunk) // 2
            if len(chunk):
                self._rows = frames.stack([self._rows, chunk]) if len(self._rows) else chunk
                self._first, self.last = self._place(0), self._place(-1)
        return len(self._rows) > 0

    def take(self, bound: Place | None) -> pl.DataFrame | None:
        """The rows up to and including `bound`."""
        if bound is None or self.last <= bound:
            taken, self._rows = self._rows, pl.DataFrame()
            return taken
        if self._first > bound:
            return None
        start, end = 0, len(self._rows)
        for name, limit in zip(self._by, bound, strict=True):
            tied = self._rows[name].slice(start, end - start)
            end = start + int(tied.search_sorted(limit, side="right"))
            if name == self._by[-1] or not end or self._rows[name][end - 1] != limit:
                break
            start += int(tied.search_sorted(limit, side="left"))
        taken, self._rows = self._rows.slice(0, end), self._rows.slice(end)
        self._first = self._place(0)
        return taken

    def _place(self, row: int) -> Place:
        return tuple(self._rows[name][row] for name in self._by)
