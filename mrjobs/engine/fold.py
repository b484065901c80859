"""What an aggregator is, and how many rows become one a key without a Python loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from mrjobs.engine import columns
from mrjobs.engine.grouping import Groups
from mrjobs.errors import UsageError

Fold = Callable[[Groups], pl.Series]
"""Some rows waiting to be told which share a key. It returns one state a key."""


class Aggregator(ABC):
    """A reducer that also combines: blocks of values become states, which merge in any order.

    Values, states and results are columns as `mrjobs.engine.columns` defines them.
    """

    name: str
    collects = False  # Whether a state is a list of values.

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
            states = columns.concat([*merged, block])
            merged = [self.merge(states)(Groups.single(len(states)))]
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
        self.collects = inner.collects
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

    return lambda groups: reduce(groups.together(rows), groups.bounds[:-1])


def in_polars(rows: pl.Series, aggregate: Callable[[pl.Expr], pl.Expr]) -> Fold:
    """A fold by a Polars aggregation."""
    return lambda groups: groups.aggregate(rows, aggregate)


def in_python(rows: pl.Series, reduce: Callable[[list[Any]], Any]) -> Fold:
    """A fold by a Python function of each key's values, for types that Polars cannot handle."""

    def fold(groups: Groups) -> pl.Series:
        values = columns.to_python(groups.together(rows))
        bounds = pairwise(groups.bounds.tolist())
        return columns.from_python([reduce(values[start:end]) for start, end in bounds])

    return fold
