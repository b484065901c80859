"""Sorts a reducer's input by key, and within a key by input order, however large it is."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import mkstemp

import numpy as np
import polars as pl

from mrjobs.engine import columns, frames, keyorder, merging, taskfile
from mrjobs.engine.budget import Budget
from mrjobs.engine.frames import KEY, ORIGIN, VALUE

_ARRIVAL_BITS = np.uint64(40)  # A row's origin is its piece's rank, then its number on arrival.


class Spill:
    """Frames in a scratch file, to be read back any number of times."""

    def __init__(self, folder: Path, content: Iterable[pl.DataFrame]) -> None:
        descriptor, name = mkstemp(prefix="spill-", dir=folder)
        self.path = Path(name)
        self.largest = 0
        with open(descriptor, "wb") as file:  # noqa: PTH123
            writer = taskfile.Writer(file)
            for frame in content:
                writer.add(frames.to_bytes(frame), len(frame))
                self.largest = max(self.largest, columns.size(frame))
        self.rows = writer.rows
        self.chunks: list[Callable[[], pl.DataFrame]] = [
            partial(frames.read, self.path, chunk) for chunk in writer.chunks
        ]

    def __iter__(self) -> Iterator[pl.Series]:
        """The values, a block at a time."""
        return (read()[VALUE] for read in self.chunks)


class Sorter:
    """Takes rows in any order. `shrink` combines them, and is tried before any go to disk."""

    def __init__(
        self, folder: Path, budget: Budget, shrink: Callable[[pl.DataFrame], pl.DataFrame] | None
    ) -> None:
        self._folder = folder
        self._budget = budget
        self._shrink = shrink
        self._pile = frames.Pile()
        self._runs: list[Spill] = []
        self._arrived = 0

    def add(self, rows: pl.DataFrame, ranks: np.ndarray) -> None:
        self._pile_up(rows, ranks)
        if self._pile.size >= self._budget.sort:
            self.shrink()
            if self._pile.size >= self._budget.sort // 2:
                self._runs.append(self._spill([self._take_sorted()]))

    def shrink(self) -> None:
        if self._shrink and len(self._pile) > 1:
            rows = self._shrink(self._pile.take())
            self._pile_up(rows, np.zeros(len(rows), np.uint64))

    def windows(self) -> Iterator[pl.DataFrame]:
        """All the rows, sorted."""
        if self._pile and not self._runs:
            yield from frames.slices(self._take_sorted(), self._budget.window)
            return
        if self._pile:
            self._runs.append(self._spill([self._take_sorted()]))
        while (count := self._fan_in()) < len(self._runs):
            self._runs = [*self._runs[count:], self._spill(_merged(self._runs[:count]))]
        for window in _merged(self._runs):
            yield from frames.slices(window, self._budget.window)

    def _take_sorted(self) -> pl.DataFrame:
        return _sorted(self._pile.take())

    def _pile_up(self, rows: pl.DataFrame, ranks: np.ndarray) -> None:
        arrival = np.arange(self._arrived, self._arrived + len(rows), dtype=np.uint64)
        self._arrived += len(rows)
        self._pile.add(rows.hstack([pl.Series(ORIGIN, ranks << _ARRIVAL_BITS | arrival)]))

    def _spill(self, windows: Iterable[pl.DataFrame]) -> Spill:
        size = self._budget.window // 2
        return Spill(self._folder, (part for rows in windows for part in frames.slices(rows, size)))

    def _fan_in(self) -> int:
        """How many runs can be merged at once."""
        held = np.cumsum([run.largest for run in self._runs])
        return max(2, int(np.searchsorted(held, self._budget.sort // 2)))


def _merged(runs: list[Spill]) -> Iterator[pl.DataFrame]:
    for window in merging.merge([merging.Run((), run.chunks) for run in runs], (KEY, ORIGIN)):
        yield _sorted(frames.stack(window)) if len(window) > 1 else window[0]
    for run in runs:
        run.path.unlink()


def _sorted(rows: pl.DataFrame) -> pl.DataFrame:
    origins = rows[ORIGIN].to_numpy()
    if (origins[1:] > origins[:-1]).all():
        return rows[keyorder.order(rows[KEY])]
    arrival = np.argsort(origins)
    positions: np.ndarray = arrival[keyorder.order(rows[KEY].gather(arrival))]
    return rows[positions]


def whole_keys(
    windows: Iterator[pl.DataFrame], folder: Path, budget: Budget
) -> Iterator[pl.DataFrame | tuple[pl.Series, Spill]]:
    """Sorted windows, cut again so that no key spans two. A key too large for that is spilled."""
    held = next(windows, None)

    def rest_of(key: bytes) -> Iterator[pl.DataFrame]:
        nonlocal held
        while held is not None and held[KEY][0] == key:
            end = int(held[KEY].search_sorted(key, side="right"))
            yield from frames.slices(pl.DataFrame([held[VALUE].slice(0, end)]), budget.window)
            held = held.slice(end) if end < len(held) else next(windows, None)

    while held is not None:
        last = held[KEY][-1]
        if held[KEY][0] == last and columns.size(held) > budget.one_key:
            key = held[KEY].slice(0, 1)
            spill = Spill(folder, rest_of(last))
            yield key, spill
            spill.path.unlink()
            continue
        following = next(windows, None)
        if following is None or following[KEY][0] != last:
            yield held
            held = following
            continue
        start = int(held[KEY].search_sorted(last, side="left"))
        if start:
            yield held.slice(0, start)
        held = frames.stack([held.slice(start), following])
