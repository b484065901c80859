"""Numbers rows by key, so that any number of aggregators can work from one pass over the keys.

Polars' quick `group_by` adds floats in an order that changes from run to run, which would change a
task's digest, and its steady one takes twice as long as this.
"""

import math
import threading
from collections.abc import Callable
from functools import cached_property, reduce
from operator import or_

import numpy as np
import polars as pl

from mrjobs.engine import columns

_FEW = 1000  # So few rows go through a dict sooner than through several Polars calls.
_MOST_SLOT_BITS = 20
_CROWDED = 1 << _MOST_SLOT_BITS - 2  # More distinct keys than this would often share a slot.
# A slot is written before it is read, so one table serves every call, and its pages stay mapped.
_scratch = threading.local()


class Groups:
    """Which rows share a key. Groups are numbered from 0, in order of first appearance."""

    def __init__(self, ids: np.ndarray, firsts: np.ndarray) -> None:
        self.ids = ids  # Each row's group.
        self.firsts = firsts  # Each group's first row.
        self.count = len(firsts)

    @classmethod
    def single(cls, rows: int) -> "Groups":
        return cls(np.broadcast_to(np.intp(0), rows), np.zeros(1, np.intp))

    @classmethod
    def of(cls, keys: pl.Series) -> "Groups":
        """Keys that are held differently, such as a packed 1 and 1.0, stay apart."""
        parts = _leaves(keys.rechunk())
        if all(map(_is_constant, parts)):
            return cls.single(len(keys))
        leaders = _leaders(parts, 0)
        firsts = np.flatnonzero(leaders == np.arange(len(keys), dtype=np.uint32))
        numbers = np.empty(len(keys), np.intp)
        numbers[firsts] = np.arange(len(firsts))
        return cls(numbers.take(leaders), firsts)

    @cached_property
    def sizes(self) -> np.ndarray:
        if self.count == 1:
            return np.array([len(self.ids)])
        return np.bincount(self.ids, minlength=self.count)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each group starts in a column that was brought `together`, and the last ends."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def together(self, column: pl.Series) -> pl.Series:
        """`column` with each group's rows side by side, in their own order."""
        return column if self.count in (1, len(self.ids)) else column[self.order]

    @cached_property
    def order(self) -> np.ndarray:
        """The positions that bring each group's rows together."""
        return stable_order(self.ids)

    def add(self, numbers: np.ndarray) -> np.ndarray:
        """Each group's plain sum, in the dtype of `numbers`."""
        if self.count == 1:
            return np.asarray(numbers.sum(keepdims=True))
        totals = np.zeros(self.count, numbers.dtype)
        np.add.at(totals, self.ids, numbers)
        return totals

    def aggregate(self, column: pl.Series, how: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
        """Any Polars aggregation of each group."""
        frame = pl.DataFrame({"id": self.ids.astype(np.uint32), "rows": column}).lazy()
        groups = frame.group_by("id", maintain_order=True).agg(how(pl.col("rows")))
        return groups.collect(engine="in-memory").get_column("rows")


def stable_order(numbers: np.ndarray) -> np.ndarray:
    """A stable argsort of numbers below 2**31, several times quicker than NumPy's own."""
    packed: np.ndarray = numbers << 32
    packed |= np.arange(len(numbers))
    packed.sort()
    return packed.astype(np.uint32)


def seem_distinct(column: pl.Series) -> bool:
    """Whether most rows have a value of their own, by a sample. Only speed may depend on this."""
    # If every other row has a twin, a sample of this size holds about sixteen pairs.
    sample = column.gather_every(max(1, math.isqrt(len(column)) // 8))
    return len(sample) - sample.n_unique() < 16


def _leaves(keys: pl.Series) -> list[pl.Series]:
    if not isinstance(keys.dtype, pl.Struct):
        return [] if keys.dtype == pl.Null else [keys]
    leaves = [leaf for part in columns.fields(keys).values() for leaf in _leaves(part)]
    return [*leaves, keys.is_null()] if keys.has_nulls() else leaves


def _is_constant(column: pl.Series) -> bool:
    # Looking at a few rows first keeps the usual answer, no, nearly free.
    if not column[0] == column[len(column) // 2] == column[-1]:
        return False
    return not _differs(column, column.slice(0, 1)).any()


def _leaders(parts: list[pl.Series], seed: int) -> np.ndarray:
    """For each row, the first row with the same key.

    Hashes suggest a leader. Rows whose key is not their leader's try again, among themselves and
    with another hash.
    """
    rows = len(parts[0])
    if rows < _FEW and all(part.dtype in (pl.String, pl.Binary, pl.Int64) for part in parts):
        keys = zip(*(part.to_list() for part in parts), strict=True)
        seen: dict[object, int] = {}
        return np.fromiter(map(seen.setdefault, keys, range(rows)), np.uint32, rows)
    hashes = parts[0].hash(seed).to_numpy()
    for part in parts[1:]:
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + part.hash(seed).to_numpy()
    if rows > _CROWDED and seem_distinct(pl.Series(hashes)):
        leaders, followers = _first_by_sorting(hashes)
        theirs = [part[followers] for part in parts]
        strays = np.sort(followers[_unlike(theirs, parts, leaders[followers])])
    else:
        leaders = _first_in_slot(hashes)
        strays = _unlike(parts, parts, leaders)
    if len(strays):
        leaders[strays] = strays[_leaders([part[strays] for part in parts], seed + 1)]
    return leaders


def _first_in_slot(hashes: np.ndarray) -> np.ndarray:
    """For each row, the first row that hashes to the same slot of a table."""
    # A sparse table spares few rows a second round, which costs them most.
    bits = min(len(hashes).bit_length() + 6, _MOST_SLOT_BITS)
    slots = (hashes >> np.uint64(64 - bits)).view(np.int64)
    if (table := getattr(_scratch, "table", None)) is None:
        table = _scratch.table = np.empty(1 << _MOST_SLOT_BITS, np.uint32)
    table[slots[::-1]] = np.arange(len(hashes) - 1, -1, -1, dtype=np.uint32)
    return np.asarray(table.take(slots, mode="wrap"))  # Quicker than checking the bounds.


def _first_by_sorting(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the first row whose hash begins alike; and the rows that are not their own."""
    row_bits = np.uint64(len(hashes).bit_length())
    low = (np.uint64(1) << row_bits) - np.uint64(1)
    packed = hashes & ~low
    packed |= np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    later = np.flatnonzero(packed[1:] ^ packed[:-1] <= low) + 1
    opens_a_run = np.diff(later, prepend=-1) > 1
    earliest = later[opens_a_run][np.cumsum(opens_a_run) - 1] - 1
    followers = (packed[later] & low).astype(np.uint32)
    leaders = np.arange(len(hashes), dtype=np.uint32)
    leaders[followers] = packed[earliest] & low
    return leaders, followers


def _unlike(rows: list[pl.Series], parts: list[pl.Series], leaders: np.ndarray) -> np.ndarray:
    """The positions in `rows` whose key is not that of their leader in `parts`."""
    positions = pl.Series(leaders)
    differs = reduce(or_, map(_differs, rows, (part[positions] for part in parts)))
    return np.flatnonzero(differs.to_numpy()) if differs.any() else leaders[:0]


def _differs(one: pl.Series, other: pl.Series) -> pl.Series:
    # The operator is no expression, so Polars starts on it ten times sooner.
    return one.ne_missing(other) if one.has_nulls() or other.has_nulls() else one != other
