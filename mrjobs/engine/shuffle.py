"""Between a map and a reduce: pairs are combined, bucketed and written, then read by bucket."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from mrjobs.engine import columns, frames, keybytes, taskfile
from mrjobs.engine.budget import Budget
from mrjobs.engine.combining import Combiner
from mrjobs.engine.frames import BUCKET, KEY, ORIGIN, VALUE, Pairs


class Shuffle:
    """Writes pairs in the order they came, each with the index of its piece."""

    def __init__(self, writer: taskfile.Writer, budget: Budget, *, from_pieces: bool) -> None:
        self._writer = writer
        self._budget = budget
        self._from_pieces = from_pieces
        self._rows = frames.Pile()

    def add(self, pairs: Pairs) -> None:
        rows = {KEY: pairs.canonical_keys(), VALUE: pairs.values}
        if self._from_pieces and pairs.origins is not None:
            rows[ORIGIN] = pairs.origins
        self._rows.add(pl.DataFrame(rows))
        if self._rows.size >= self._budget.spill:
            self.close()

    def close(self) -> None:
        if self._rows:
            _write(self._rows.take(), self._writer, self._budget)


class CombiningShuffle:
    """Writes one row a key, or a few if the keys are too many to hold at once."""

    def __init__(self, writer: taskfile.Writer, budget: Budget, combiner: Combiner) -> None:
        self._writer = writer
        self._budget = budget
        self._combiner = combiner
        self._pairs = frames.Pile()
        self._combined = frames.Pile()
        self._enough = budget.combine // 16

    def add(self, pairs: Pairs) -> None:
        self._pairs.add(pl.DataFrame({KEY: pairs.keys, VALUE: pairs.values}))
        if self._pairs.size >= self._enough:
            rows = self._combiner.start(self._pairs.take())
            self._combined.add(rows)
            # With few keys, small blocks combine as well as large ones, and stay in the cache.
            self._enough = min(self._budget.combine, max(self._enough, 20 * columns.size(rows)))
        if self._combined.size >= self._budget.spill:
            rows = self._merged()
            if columns.size(rows) < self._budget.spill // 2:
                self._combined.add(rows)
            else:
                _write(rows, self._writer, self._budget)

    def close(self) -> None:
        if self._pairs:
            self._combined.add(self._combiner.start(self._pairs.take()))
        if self._combined:
            _write(self._merged(), self._writer, self._budget)

    def _merged(self) -> pl.DataFrame:
        if len(self._combined) == 1:
            return self._combined.take()
        return self._combiner.shrink(self._combined.take())


def _write(rows: pl.DataFrame, writer: taskfile.Writer, budget: Budget) -> None:
    buckets = keybytes.buckets(rows[KEY])
    rows = rows.hstack([pl.Series(BUCKET, buckets)])[np.argsort(buckets, kind="stable")]
    for chunk in frames.slices(rows, budget.chunk):
        covered = chunk[BUCKET]
        writer.add(frames.to_bytes(chunk), len(chunk), (covered[0], covered[-1] + 1))


def read(
    path: Path, buckets: tuple[int, int], ranks: Sequence[int]
) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
    """A task file's rows in some buckets, with each row's rank. A key's rows keep their order."""
    low, high = buckets
    rank_of = np.array(ranks or [0], np.uint64)
    index = taskfile.read_index(path)
    if index.about != keybytes.BUCKETING:
        raise taskfile.DamagedOutput(path, "was bucketed by another release")
    for chunk in index.overlapping(low, high):
        rows = frames.read(path, chunk)
        if chunk.low < low or chunk.high > high:
            start, end = np.searchsorted(rows[BUCKET].to_numpy(), buckets).tolist()
            # Copied, because a slice would keep the whole chunk in memory uncounted.
            rows = pl.read_ipc_stream(frames.to_bytes(rows.slice(start, end - start)))
        if len(rows):
            key, value, *others = rows.get_columns()
            pieces = others[0].to_numpy() if len(others) == 2 else np.zeros(len(rows), np.intp)
            yield pl.DataFrame([key, value]), rank_of[pieces]
