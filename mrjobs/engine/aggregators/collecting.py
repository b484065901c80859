"""Aggregators whose state is a list of values."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl

from mrjobs.engine import columns, keycolumns, keyorder, keys, packing
from mrjobs.engine.aggregators.simple import COMPARABLE, present, ranked
from mrjobs.engine.fold import Aggregator, Fold, in_python
from mrjobs.engine.grouping import Groups, stable_order
from mrjobs.errors import UsageError

_NO_VALUE = pl.Series([keys.encode(None)])


def _flat(lists: pl.Series) -> pl.Series:
    return lists.explode().drop_nulls()


def _canonical(values: pl.Series, user: str) -> pl.Series:
    """Values are told apart as keys are."""
    try:
        return keycolumns.encode(values)
    except packing.Unsupported as error:
        raise UsageError(f"{user} compares values as keys, and {error}") from None


def _lengths(lists: pl.Series) -> np.ndarray:
    return lists.list.len().to_numpy().astype(np.int64)


def _bounds(lists: pl.Series) -> np.ndarray:
    """Where each list starts among all their elements, and where the last ends."""
    return np.concatenate([[0], np.cumsum(_lengths(lists))])


class _Collector(Aggregator):
    """Works on the elements of all states at once: Polars is slow at many short lists."""

    collects = True

    def merge(self, states: pl.Series) -> Fold:
        return lambda groups: self._collect(
            _flat(states), np.repeat(groups.ids, _lengths(states)), groups.count
        )

    def _start(self, values: pl.Series, present: pl.Series) -> Fold:
        kept = values.filter(present)
        return lambda groups: self._collect(kept, groups.ids[present.to_numpy()], groups.count)

    def _collect(self, elements: pl.Series, owners: np.ndarray, count: int) -> pl.Series:
        if len(elements):
            elements, owners = self._keep(elements, owners)
        ordered = elements.gather(stable_order(owners))
        return columns.lists(ordered, np.bincount(owners, minlength=count))

    def _keep(self, elements: pl.Series, owners: np.ndarray) -> tuple[pl.Series, np.ndarray]:
        """The elements that each group's state needs, with their groups."""
        return elements, owners


def _alike(values: pl.Series, owners: np.ndarray) -> Groups:
    return Groups.of(columns.tuples([pl.Series(owners), values]))


class CountDistinct(_Collector):
    name = "agg.count_distinct"

    def start(self, values: pl.Series) -> Fold:
        encoded = _canonical(values, self.name)
        return self._start(encoded, encoded != _NO_VALUE)

    def _keep(self, elements: pl.Series, owners: np.ndarray) -> tuple[pl.Series, np.ndarray]:
        firsts = _alike(elements, owners).firsts
        return elements.gather(firsts), owners[firsts]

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


class Counts(_Collector):
    name = "agg.counts"

    def start(self, values: pl.Series) -> Fold:
        encoded = _canonical(values, self.name)
        ones = pl.Series([1]).new_from_index(0, len(values))
        return self._start(columns.tuples([encoded, ones]), encoded != _NO_VALUE)

    def _keep(self, elements: pl.Series, owners: np.ndarray) -> tuple[pl.Series, np.ndarray]:
        values, counts = columns.fields(elements).values()
        alike = _alike(values, owners)
        tallies = [values.gather(alike.firsts), pl.Series(alike.add(counts.to_numpy()))]
        return columns.tuples(tallies), owners[alike.firsts]

    def finish(self, states: pl.Series) -> pl.Series:
        values, counts = columns.fields(_flat(states)).values()
        by_value = keyorder.order(values)
        owners = np.repeat(np.arange(len(states)), _lengths(states))
        order = by_value[stable_order(owners[by_value])]
        labels = keycolumns.to_python(values.gather(order))
        pairs = list(zip(labels, counts.gather(order).to_list(), strict=True))
        results = [dict(pairs[start:end]) for start, end in pairwise(_bounds(states).tolist())]
        if sum(map(len, results)) < len(pairs):
            raise UsageError(f"{self.name} met both True and 1, or False and 0: one key in a dict")
        return columns.from_python(results)


class Largest(_Collector):
    def __init__(self, k: int) -> None:
        if not isinstance(k, int | np.integer) or isinstance(k, bool) or k < 1:
            raise UsageError(f"agg.largest needs a whole number of at least 1, not {k!r}")
        self.name = f"agg.largest({k})"
        self._k = int(k)

    def start(self, values: pl.Series) -> Fold:
        if values.dtype in COMPARABLE:
            return self._start(values, values.is_not_null())
        return in_python(values, lambda group: self._pick(present(group)))

    def merge(self, states: pl.Series) -> Fold:
        if isinstance(states.dtype, pl.List):
            return super().merge(states)
        return in_python(states, lambda lists: self._pick(list(chain.from_iterable(lists))))

    def _keep(self, elements: pl.Series, owners: np.ndarray) -> tuple[pl.Series, np.ndarray]:
        by_size = elements.arg_sort(descending=True).to_numpy()
        order = by_size[stable_order(owners[by_size])]
        counts = np.bincount(owners)
        places = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
        best = order[places < self._k]
        return elements.gather(best), owners[best]

    def _pick(self, values: list[Any]) -> list[Any]:
        return ranked(values, self.name)[: -self._k - 1 : -1]


class Quantile(_Collector):
    def __init__(self, q: float) -> None:
        if not isinstance(q, int | float | np.number) or not 0 <= q <= 1:
            raise UsageError(f"agg.quantile needs a number from 0 to 1, such as 0.95, not {q!r}")
        self.name = f"agg.quantile({q})"
        self._q = float(q)

    def start(self, values: pl.Series) -> Fold:
        numbers = columns.floats(values, self.name)
        return self._start(numbers, numbers.is_not_null())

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
