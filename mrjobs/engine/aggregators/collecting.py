"""Aggregators whose state is a list of values."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl

from mrjobs.engine import columns, keycolumns, keys, packing
from mrjobs.engine.aggregators.simple import COMPARABLE, present, ranked
from mrjobs.engine.fold import Aggregator, Fold, by_group, in_polars, in_python
from mrjobs.errors import UsageError

_NO_VALUE = keys.encode(None)


def _joined(lists: pl.Expr) -> pl.Expr:
    return lists.explode().drop_nulls()


def _flat(lists: pl.Series) -> pl.Series:
    return lists.explode().drop_nulls()


def _canonical(values: pl.Series, user: str) -> pl.Series:
    """Values are told apart as keys are."""
    try:
        return keycolumns.encode(values)
    except packing.Unsupported as error:
        raise UsageError(f"{user} compares values as keys, and {error}") from None


class CountDistinct(Aggregator):
    name = "agg.count_distinct"

    def start(self, values: pl.Series) -> Fold:
        encoded = _canonical(values, self.name)
        return in_polars(encoded, lambda v: v.filter(v != _NO_VALUE).unique(maintain_order=True))

    def merge(self, states: pl.Series) -> Fold:
        return in_polars(states, lambda lists: _joined(lists).unique(maintain_order=True))

    def finish(self, states: pl.Series) -> pl.Series:
        return states.list.len().cast(pl.Int64)

    def finish_large(self, blocks: Iterable[pl.Series], memory: int) -> pl.Series:
        # Each pass counts the values of one share of the hashes.
        passes = sum(columns.size(_flat(block)) for block in blocks) // memory + 1
        count = 0
        for share in range(passes):
            # Appending no bytes makes a copy, without which each block would stay in memory.
            kept = [
                flat.filter(flat.hash() % passes == share) + pl.Series([b""])
                for flat in map(_flat, blocks)
            ]
            count += pl.concat(kept).n_unique()
        return pl.Series([count])


class Counts(Aggregator):
    """None is counted like any value, so that no state is empty, and left out at the end."""

    name = "agg.counts"

    def start(self, values: pl.Series) -> Fold:
        ones = pl.Series([1]).new_from_index(0, len(values))
        tallies = columns.record({"value": _canonical(values, self.name), "count": ones})
        return by_group(tallies, self._tally)

    def merge(self, states: pl.Series) -> Fold:
        def tally(lists: pl.Series, starts: np.ndarray) -> pl.Series:
            return self._tally(lists.explode(), _bounds(lists)[starts])

        return by_group(states, tally)

    def finish(self, states: pl.Series) -> pl.Series:
        values, counts = columns.fields(states.explode()).values()
        pairs = list(zip(keycolumns.to_python(values), counts.to_list(), strict=True))
        results = [dict(pairs[start:end]) for start, end in pairwise(_bounds(states).tolist())]
        if sum(map(len, results)) < len(pairs):
            raise UsageError(f"{self.name} met both True and 1, or False and 0: one key in a dict")
        for result in results:
            result.pop(None, None)
        return columns.from_python(results)

    def _tally(self, tallies: pl.Series, starts: np.ndarray) -> pl.Series:
        owners = np.repeat(np.arange(len(starts)), np.diff([*starts, len(tallies)]))
        rows = tallies.struct.unnest().hstack([pl.Series("owner", owners)]).lazy()
        summed = rows.group_by("owner", "value").agg(pl.col("count").sum()).sort("owner", "value")
        lists = summed.group_by("owner", maintain_order=True).agg(all=pl.struct("value", "count"))
        return lists.collect(engine="in-memory")["all"]


def _bounds(lists: pl.Series) -> np.ndarray:
    """Where each list starts among all their elements, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lists.list.len().to_numpy(), dtype=np.int64)])


class Largest(Aggregator):
    def __init__(self, k: int) -> None:
        if not isinstance(k, int | np.integer) or isinstance(k, bool) or k < 1:
            raise UsageError(f"agg.largest needs a whole number of at least 1, not {k!r}")
        self.name = f"agg.largest({k})"
        self._k = int(k)

    def start(self, values: pl.Series) -> Fold:
        if values.dtype in COMPARABLE:
            return in_polars(values, lambda column: self._best(column.drop_nulls()))
        return in_python(values, lambda group: self._pick(present(group)))

    def merge(self, states: pl.Series) -> Fold:
        if isinstance(states.dtype, pl.List):
            return in_polars(states, lambda lists: self._best(_joined(lists)))
        return in_python(states, lambda lists: self._pick(list(chain.from_iterable(lists))))

    def _best(self, values: pl.Expr) -> pl.Expr:
        return values.sort(descending=True).head(min(self._k, 2**31))

    def _pick(self, values: list[Any]) -> list[Any]:
        return ranked(values, self.name)[: -self._k - 1 : -1]


class Quantile(Aggregator):
    def __init__(self, q: float) -> None:
        if not isinstance(q, int | float | np.number) or not 0 <= q <= 1:
            raise UsageError(f"agg.quantile needs a number from 0 to 1, such as 0.95, not {q!r}")
        self.name = f"agg.quantile({q})"
        self._q = float(q)

    def start(self, values: pl.Series) -> Fold:
        return in_polars(columns.floats(values, self.name), pl.Expr.drop_nulls)

    def merge(self, states: pl.Series) -> Fold:
        return in_polars(states, _joined)

    def finish(self, states: pl.Series) -> pl.Series:
        bounds = _bounds(states)
        filled = np.flatnonzero(np.diff(bounds))
        starts, lasts = bounds[filled], bounds[filled + 1] - 1
        values = _flat(states.list.sort()).to_numpy()
        place = (lasts - starts) * self._q
        below = starts + place.astype(np.int64)
        result = _between(values[below], values[np.minimum(below + 1, lasts)], place % 1)
        result[np.isnan(values[lasts])] = np.nan
        return columns.nulls(len(states)).cast(pl.Float64).scatter(filled, result)

    def finish_large(self, blocks: Iterable[pl.Series], memory: int) -> pl.Series:
        count = 0
        for values in _arrays(blocks):
            if np.isnan(values).any():
                return pl.Series([math.nan])
            count += len(values)
        if not count:
            return columns.nulls(1)
        place = (count - 1) * self._q
        low, high = (_select(blocks, min(int(place) + step, count - 1)) for step in (0, 1))
        return pl.Series(_between(low, high, np.array([place % 1])))


def _between(low: np.ndarray, high: np.ndarray, fraction: np.ndarray) -> np.ndarray:
    """NumPy's interpolation, to the last digit; but a value that is hit exactly may be infinite."""
    with np.errstate(invalid="ignore", over="ignore"):
        gap = high - low
        result = np.where(fraction < 0.5, low + gap * fraction, high - gap * (1 - fraction))
    return np.where((fraction == 0) | (low == high), low, result)


def _arrays(blocks: Iterable[pl.Series]) -> Iterator[np.ndarray]:
    return (_flat(block).to_numpy() for block in blocks)


def _select(blocks: Iterable[pl.Series], rank: int) -> np.ndarray:
    """The value of a rank, found sixteen bits a pass by counting."""
    found = 0
    for shift in (48, 32, 16, 0):
        counts = np.zeros(1 << 16, np.int64)
        for values in _arrays(blocks):
            bits = keycolumns.sortable_bits(values) >> np.uint64(shift)
            digits = bits[bits >> np.uint64(16) == found] & np.uint64(0xFFFF)
            np.add.at(counts, digits.astype(np.intp), 1)
        reached = np.cumsum(counts)
        digit = int(np.searchsorted(reached, rank, side="right"))
        rank -= int(reached[digit] - counts[digit])
        found = found << 16 | digit
    return keycolumns.floats_of(np.array([found], np.uint64))
