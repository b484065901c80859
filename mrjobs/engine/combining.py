"""Making one row of a key's many, before they are written or when they outgrow memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import polars as pl

from mrjobs.engine import columns, keycolumns
from mrjobs.engine.buffer import capture
from mrjobs.engine.failures import Blame
from mrjobs.engine.fold import Aggregator
from mrjobs.engine.frames import KEY, VALUE
from mrjobs.engine.grouping import Groups, seem_distinct

_MANY = 500_000


class Combiner(ABC):
    def start(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Combine emitted pairs. Only then are their keys, now fewer, made canonical."""
        groups = Groups.of(pairs[KEY])
        keys = keycolumns.encode(pairs[KEY][groups.firsts])
        return pl.DataFrame({KEY: keys, VALUE: self._start(keys, pairs[VALUE], groups)})

    def shrink(self, rows: pl.DataFrame) -> pl.DataFrame:
        """As `merge`, unless the rows are many and few of them share a key."""
        if len(rows) > _MANY and seem_distinct(rows[KEY]):
            return pl.DataFrame([rows[KEY], rows[VALUE]])
        return self.merge(rows)

    def merge(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Combine rows that were combined before."""
        groups = Groups.of(rows[KEY])
        if groups.count == len(rows):
            return pl.DataFrame([rows[KEY], rows[VALUE]])
        keys = rows[KEY][groups.firsts]
        return pl.DataFrame({KEY: keys, VALUE: self._merge(keys, rows[VALUE], groups)})

    def _start(self, keys: pl.Series, values: pl.Series, groups: Groups) -> pl.Series:
        return self._merge(keys, values, groups)

    @abstractmethod
    def _merge(self, keys: pl.Series, values: pl.Series, groups: Groups) -> pl.Series: ...


class Aggregating(Combiner):
    """Combines by an aggregator: values become its states."""

    def __init__(self, aggregator: Aggregator) -> None:
        self._aggregator = aggregator

    def _start(self, keys: pl.Series, values: pl.Series, groups: Groups) -> pl.Series:
        return self._aggregator.start(values)(groups)

    def _merge(self, keys: pl.Series, values: pl.Series, groups: Groups) -> pl.Series:
        return self._aggregator.merge(values)(groups)


class Calling(Combiner):
    """Combines by a script's `combiner`."""

    def __init__(self, combiner: Callable[[Any, list[Any]], Any], blame: Blame) -> None:
        self._combiner = combiner
        self._blame = blame

    def _merge(self, keys: pl.Series, values: pl.Series, groups: Groups) -> pl.Series:
        if groups.count == len(values):
            return values
        ordered = columns.to_python(groups.together(values))
        bounds = pairwise(groups.bounds.tolist())
        return columns.from_python(
            [
                ordered[start] if end - start == 1 else self._call(key, ordered[start:end])
                for key, (start, end) in zip(keycolumns.to_python(keys), bounds, strict=True)
            ]
        )

    def _call(self, key: Any, values: list[Any]) -> Any:
        try:
            return capture(self._combiner(key, values))
        except BaseException as error:
            self._blame.on_key(error, key, self._combiner)
            raise
