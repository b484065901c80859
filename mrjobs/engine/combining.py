"""Making one row of a key's many, before they are written or when they outgrow memory."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from mrjobs.engine import columns, keycolumns
from mrjobs.engine.buffer import capture
from mrjobs.engine.failures import Blame
from mrjobs.engine.fold import Aggregator, by_group, fold_by_key
from mrjobs.engine.frames import KEY, VALUE


class Aggregating:
    """Combines by an aggregator: values become its states."""

    def __init__(self, aggregator: Aggregator) -> None:
        self._aggregator = aggregator

    def start(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Combine emitted pairs, whose keys are not canonical yet. The result's are."""
        keys, states = fold_by_key(pairs[KEY], self._aggregator.start(pairs[VALUE]))
        return pl.DataFrame({KEY: keycolumns.encode(keys), VALUE: states})

    def merge(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Combine rows that were combined before."""
        keys, states = fold_by_key(rows[KEY], self._aggregator.merge(rows[VALUE]))
        return pl.DataFrame({KEY: keys, VALUE: states})


class Calling:
    """Combines by a script's `combiner`."""

    def __init__(self, combiner: Callable[[Any, list[Any]], Any], blame: Blame) -> None:
        self._combiner = combiner
        self._blame = blame

    def start(self, pairs: pl.DataFrame) -> pl.DataFrame:
        return self._combine(pairs, keycolumns.encode)

    def merge(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self._combine(rows, lambda keys: keys)

    def _combine(
        self, rows: pl.DataFrame, encode: Callable[[pl.Series], pl.Series]
    ) -> pl.DataFrame:
        bounds: list[int] = []

        def note_bounds(values: pl.Series, starts: np.ndarray) -> pl.Series:
            bounds.extend([*starts.tolist(), len(values)])
            return values

        keys, ordered = fold_by_key(rows[KEY], by_group(rows[VALUE], note_bounds))
        keys = encode(keys)
        if len(keys) == len(ordered):
            return pl.DataFrame({KEY: keys, VALUE: ordered})
        values = columns.to_python(ordered)
        combined = [
            values[start] if end - start == 1 else self._call(key, values[start:end])
            for key, (start, end) in zip(keycolumns.to_python(keys), pairwise(bounds), strict=True)
        ]
        return pl.DataFrame({KEY: keys, VALUE: columns.from_python(combined)})

    def _call(self, key: Any, values: list[Any]) -> Any:
        try:
            return capture(self._combiner(key, values))
        except BaseException as error:
            self._blame.on_key(error, key, self._combiner)
            raise


Combiner = Aggregating | Calling
