"""What an aggregator is, and how many rows become one a key without a Python loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mrjobs.engine import columns
from mrjobs.errors import UsageError

_STREAMING_ROWS = 50_000  # Polars' streaming engine groups twice as fast, but starts slower.


class Part(NamedTuple):
    """A column, and the Polars aggregation that makes one row of each key's rows."""

    column: pl.Series
    aggregate: Callable[[pl.Expr], pl.Expr]
    streams: bool = False  # Its result is a scalar that is the same in any order of rows.


class Fold(NamedTuple):
    """A plan for one `group_by`, which several aggregators can share.

    `then` gets the aggregated column of each part, and returns one state a key.
    """

    parts: Sequence[Part]
    then: Callable[..., pl.Series] = lambda only: only


class Aggregator(ABC):
    """A reducer that also combines: blocks of values become states, which merge in any order.

    Values, states and results are columns as `mrjobs.engine.columns` defines them.
    """

    name: str

    @abstractmethod
    def start(self, values: pl.Series) -> Fold:
        """From emitted values to one state a key."""

    @abstractmethod
    def merge(self, states: pl.Series) -> Fold:
        """From any number of states a key to one."""

    def finish(self, states: pl.Series) -> pl.Series:
        """The result of each state."""
        return states

    def finish_large(self, blocks: Iterable[pl.Series], memory: int) -> pl.Series:
        """The result of one key whose states come from disk, as often as they are iterated.

        An aggregator whose state grows with its input overrides this to stay within `memory`.
        """
        merged: list[pl.Series] = []
        for block in blocks:
            merged = [fold_all(self.merge(columns.concat([*merged, block])))]
        return self.finish(merged[0])

    def of(self, field: str | int) -> "Aggregator":
        """This aggregator on one field of each value: a dict's name or a tuple's position."""
        return _OfField(self, field)

    def __repr__(self) -> str:
        return self.name


class _OfField(Aggregator):
    def __init__(self, inner: Aggregator, field: str | int) -> None:
        if type(field) not in (str, int):
            raise UsageError(f"{inner.name}.of takes a field's name or position, not {field!r}")
        self.name = f"{inner.name}.of({field!r})"
        self._inner = inner
        self._field = field

    def start(self, values: pl.Series) -> Fold:
        return self._inner.start(self._pick(values))

    def merge(self, states: pl.Series) -> Fold:
        return self._inner.merge(states)

    def finish(self, states: pl.Series) -> pl.Series:
        return self._inner.finish(states)

    def finish_large(self, blocks: Iterable[pl.Series], memory: int) -> pl.Series:
        return self._inner.finish_large(blocks, memory)

    def _pick(self, values: pl.Series) -> pl.Series:
        field = self._field
        if isinstance(field, str) and columns.is_record(values.dtype):
            if field in (parts := columns.fields(values)):
                return parts[field]
        elif isinstance(field, int) and columns.is_tuple(values.dtype):
            items = list(columns.fields(values).values())
            if -len(items) <= field < len(items):
                return items[field]
        return columns.from_python(list(map(self._pick_one, columns.to_python(values))))

    def _pick_one(self, value: Any) -> Any:
        if value is None:
            return None
        if isinstance(value, dict | tuple | list | np.ndarray):
            try:
                return value[self._field]  # type: ignore[index]
            except (LookupError, TypeError):
                pass
        message = f"{self.name} found no such field in the value {value!r:.120}"
        if isinstance(value, tuple) and isinstance(self._field, str):
            message += ". A tuple's fields go by position, as in .of(0)"
        raise UsageError(message)


def by_group(rows: pl.Series, reduce: Callable[[pl.Series, np.ndarray], pl.Series]) -> Fold:
    """A fold done by `reduce(rows, starts)`, given each key's rows side by side, in input order."""

    def then(members: pl.Series) -> pl.Series:
        if len(members) == 1:
            return reduce(rows, np.zeros(1, np.int64))
        counts = members.list.len().to_numpy().astype(np.int64)
        return reduce(rows.gather(members.explode()), np.cumsum(counts) - counts)

    return Fold([Part(pl.Series(np.arange(len(rows), dtype=np.uint32)), lambda row: row)], then)


def in_python(rows: pl.Series, reduce: Callable[[list[Any]], Any]) -> Fold:
    """A fold by a Python function of each key's values, for types that Polars cannot handle."""

    def each(ordered: pl.Series, starts: np.ndarray) -> pl.Series:
        values = columns.to_python(ordered)
        bounds = pairwise([*starts.tolist(), len(values)])
        return columns.from_python([reduce(values[start:end]) for start, end in bounds])

    return by_group(rows, each)


def fold_by_key(keys: pl.Series, fold: Fold) -> tuple[pl.Series, pl.Series]:
    """Each distinct key, in order of first appearance, and its state."""
    if _all_equal(keys):
        return keys.slice(0, 1), fold_all(fold)
    frame = pl.DataFrame({"key": keys, **_columns(fold)}).lazy()
    aggregates = [part.aggregate(pl.col(str(n))).alias(str(n)) for n, part in enumerate(fold.parts)]
    if len(keys) > _STREAMING_ROWS and all(part.streams for part in fold.parts):
        # Sorting the groups is much cheaper than asking this engine to keep their order.
        groups = frame.with_row_index("row").group_by("key").agg(*aggregates, pl.col("row").min())
        result = groups.collect(engine="streaming").sort("row").drop("row")
    else:
        groups = frame.group_by("key", maintain_order=True).agg(aggregates)
        result = groups.collect(engine="in-memory")
    distinct, *folded = result.get_columns()
    return distinct, fold.then(*folded)


def fold_all(fold: Fold) -> pl.Series:
    """The one state of rows that all have the same key."""
    frame = pl.DataFrame(_columns(fold)).lazy()
    aggregates = [part.aggregate(pl.col(str(n))).alias(str(n)) for n, part in enumerate(fold.parts)]
    groups = frame.group_by(pl.lit(0).alias("key")).agg(aggregates)
    return fold.then(*groups.collect(engine="in-memory").get_columns()[1:])


def _columns(fold: Fold) -> dict[str, pl.Series]:
    return {str(n): part.column for n, part in enumerate(fold.parts)}


def _all_equal(keys: pl.Series) -> bool:
    # Looking at a few rows first keeps the usual answer, no, nearly free.
    if len(keys) < 1000 or not keys[0] == keys[len(keys) // 2] == keys[-1]:
        return False
    return bool(keys.eq_missing(keys.slice(0, 1)).all())
