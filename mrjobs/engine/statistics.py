"""`agg.moments` and `agg.covariance`: the states of `mrjobs.matrix.moments` as aggregators."""

import copy
from typing import ClassVar, Self, get_args

import numpy as np
import polars as pl

from mrjobs.engine import columns
from mrjobs.engine.fold import Aggregator, Fold, by_group
from mrjobs.errors import UsageError
from mrjobs.matrix.moments import COVARIANCE, MOMENTS, Groups, States, Statistic
from mrjobs.matrix.reports import WeightKind, report_covariance, report_moments


class _Weighted(Aggregator):
    """A value is the statistic's variables, then a weight if there is one.

    A map function that has many values of one key at hand may emit their states instead, as dicts.
    """

    statistic: ClassVar[Statistic]
    takes: ClassVar[str]
    weight_kind: WeightKind | None = None

    def start(self, values: pl.Series) -> Fold:
        if columns.is_record(values.dtype) and tuple(values.struct.fields) == self.statistic.fields:
            return self.merge(values)
        items = self._items(values)
        numbers = {str(at): columns.floats(item, self.name) for at, item in enumerate(items)}
        return by_group(columns.record(numbers), self._of_rows)

    def merge(self, states: pl.Series) -> Fold:
        return by_group(states, self._of_states)

    def _items(self, values: pl.Series) -> list[pl.Series]:
        """A column for each variable, and one of weights unless there are none."""
        wanted = len(self.statistic.variables)
        if columns.is_packed(values.dtype):
            rows = [self._with_weight(value) for value in columns.to_python(values)]
            return [columns.from_python(list(items)) for items in zip(*rows, strict=True)]
        if values.null_count() == len(values):
            return [columns.nulls(len(values))] * wanted
        items = columns.tuple_items(values) or [values]
        self._check_length(len(items))
        return items

    def _with_weight(self, value: object) -> tuple[object, ...]:
        """Among values of mixed shapes, one without a weight has the weight 1."""
        wanted = len(self.statistic.variables)
        items = value if type(value) is tuple else (None,) * wanted if value is None else (value,)
        self._check_length(len(items))
        return (*items, 1)[: wanted + 1]

    def _check_length(self, length: int) -> None:
        if length - len(self.statistic.variables) not in (0, 1):
            raise UsageError(f"{self.name} takes {self.takes}, not {length} at a time")

    def _of_rows(self, rows: pl.Series, starts: Groups) -> pl.Series:
        values = list(_arrays(rows).values())
        weights = values.pop() if len(values) > len(self.statistic.variables) else None
        groups = _groups(starts, len(rows))
        return self._record(self.statistic.of_rows(values, weights, groups, len(starts)))

    def _of_states(self, states: pl.Series, starts: Groups) -> pl.Series:
        groups = _groups(starts, len(states))
        return self._record(self.statistic.merge(_arrays(states), groups, len(starts)))

    def _record(self, states: States) -> pl.Series:
        return columns.record({name: pl.Series(states[name]) for name in self.statistic.fields})

    def _with_weight_kind(self, kind: WeightKind | None) -> Self:
        if kind is not None and kind not in get_args(WeightKind):
            raise UsageError(f"weight_kind must be frequency or reliability, not {kind!r}")
        configured = copy.copy(self)
        configured.weight_kind = kind
        return configured


class Moments(_Weighted):
    """Count, range, mean, central moments, variance, skewness and kurtosis of x or (x, weight)."""

    name = "agg.moments"
    statistic = MOMENTS
    takes = "x or (x, weight)"
    order: int | None = None

    def __call__(self, *, order: int | None = None, weight_kind: WeightKind | None = None) -> Self:
        """A copy that reports only the moment `order`, or knows what fractional weights mean."""
        if order not in (None, 2, 3, 4):
            raise UsageError(f"order must be 2, 3 or 4, not {order!r}")
        configured = self._with_weight_kind(weight_kind)
        configured.order = order and int(order)
        return configured

    def finish(self, states: pl.Series) -> pl.Series:
        report = report_moments(_arrays(states), self.weight_kind)
        return report[f"m{self.order}"] if self.order else _results(report)


class Covariance(_Weighted):
    """Means, covariance and correlation of (x, y) or (x, y, weight)."""

    name = "agg.covariance"
    statistic = COVARIANCE
    takes = "(x, y) or (x, y, weight)"

    def __call__(self, *, weight_kind: WeightKind | None = None) -> Self:
        """A copy that knows what fractional weights mean."""
        return self._with_weight_kind(weight_kind)

    def finish(self, states: pl.Series) -> pl.Series:
        return _results(report_covariance(_arrays(states), self.weight_kind))


def _arrays(records: pl.Series) -> States:
    """Each field in NumPy, where a null becomes NaN."""
    return {field.name: field.to_numpy() for field in records.struct.unnest()}


def _groups(starts: Groups, rows: int) -> Groups | None:
    if len(starts) == 1:
        return None
    return np.repeat(np.arange(len(starts)), np.diff(starts, append=rows))


def _results(report: pl.DataFrame) -> pl.Series:
    if "note" not in report.columns or not report["note"].has_nulls():
        return columns.record(report.to_dict())
    # A key's value must not depend on which other keys share its reducer.
    rows = report.to_dicts()
    for row in rows:
        if row["note"] is None:
            del row["note"]
    return columns.from_python(rows)


moments = Moments()
covariance = Covariance()
