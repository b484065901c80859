"""Aggregators whose state is one small value."""

import decimal
import math
from datetime import timedelta
from functools import partial, reduce
from operator import add
from typing import Any, Literal

import numpy as np
import polars as pl

from mrjobs.engine import columns, keys, packing
from mrjobs.engine.fold import Aggregator, Fold, in_polars, in_python
from mrjobs.engine.grouping import Groups
from mrjobs.errors import UsageError

_ADDABLE = frozenset({int, float, bool, decimal.Decimal, timedelta, np.ndarray})
_EXACT = decimal.Context(prec=10_000, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
_OFF_THE_GRID = 1e290  # Rounding a larger float to a coarser grid could overflow.

COMPARABLE = (pl.Int64, pl.Float64, pl.String, pl.Date, pl.Datetime, pl.Duration, pl.Decimal)
"""Column types that Polars orders as Python does."""


def present(values: list[Any]) -> list[Any]:
    return [value for value in values if value is not None]


class Count(Aggregator):
    name = "agg.count"

    def start(self, values: pl.Series) -> Fold:
        return lambda groups: pl.Series(groups.sizes)

    def merge(self, states: pl.Series) -> Fold:
        return lambda groups: pl.Series(groups.add(states.to_numpy()))


class Sum(Aggregator):
    """The state is None until there is a value, so that nothing turns an int into a float."""

    def __init__(self, name: str = "agg.sum") -> None:
        self.name = name

    def start(self, values: pl.Series) -> Fold:
        if values.dtype in (pl.Boolean, pl.Null):
            values = values.cast(pl.Int64)
        if values.dtype in (pl.Int64, pl.Float64):
            return partial(_add_numbers, values)
        if (arrays := columns.stacked_arrays(values)) is not None:
            return partial(self._add_vectors, arrays)
        return in_python(values, self._add)

    def merge(self, states: pl.Series) -> Fold:
        return self.start(states)

    def finish(self, states: pl.Series) -> pl.Series:
        if states.dtype == pl.Int64:
            return states.fill_null(0) if states.has_nulls() else states
        if states.dtype == pl.Float64 and not states.has_nulls():
            return states
        return columns.from_python([0 if x is None else x for x in columns.to_python(states)])

    def _add(self, values: list[Any]) -> Any:
        values = present(values)
        types = set(map(type, values))
        if types <= {int, float, bool}:
            return sum(values) if values else None
        if not types <= _ADDABLE:
            wrong = next(value for value in values if type(value) not in _ADDABLE)
            raise columns.wrong_type(self.name, "numbers", wrong)
        try:
            if np.ndarray in types:
                return self._add_arrays(values)
            with decimal.localcontext(_EXACT):
                return reduce(add, values)
        except TypeError:
            names = " and ".join(sorted(kind.__name__ for kind in types))
            raise UsageError(f"{self.name} cannot add {names} values under one key") from None

    def _add_arrays(self, arrays: list[Any]) -> np.ndarray:
        shapes = sorted({np.shape(array) for array in arrays})
        if len(shapes) > 1:
            raise UsageError(f"{self.name} cannot add arrays of shapes {shapes[0]} and {shapes[1]}")
        return np.asarray(self._add_runs(np.stack(arrays), np.zeros(1, np.intp))[0])

    def _add_vectors(self, stacked: np.ndarray, groups: Groups) -> pl.Series:
        totals = self._add_runs(stacked.take(groups.order, axis=0), groups.bounds[:-1])
        return columns.from_python(list(totals))

    def _add_runs(self, stacked: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The sum of each run of `stacked`'s rows."""
        if stacked.dtype.kind not in "biufcm":
            raise columns.wrong_type(self.name, "numbers", stacked[0])
        if stacked.dtype.kind not in "biu":
            return np.add.reduceat(stacked, starts)
        # NumPy's integers wrap in silence, and an array cannot hold wider ones.
        reach = np.add.reduceat(np.abs(stacked.astype(np.float64)), starts)
        if reach.size and reach.max() >= 2.0**63 * 0.999:
            raise UsageError(f"{self.name} of these arrays passes 64 bits; emit floats or ints")
        return np.add.reduceat(stacked, starts, dtype=np.int64)


def _add_numbers(values: pl.Series, groups: Groups) -> pl.Series:
    numbers = columns.numpy(values)
    largest = max(-numbers.min().item(), numbers.max().item())
    if values.dtype == pl.Float64:
        totals = pl.Series(_add_floats(numbers, largest, groups))
    elif largest * len(numbers) < 2**63:
        totals = pl.Series(groups.add(numbers))
    else:
        totals = groups.aggregate(pl.Series(numbers).cast(pl.Int128), pl.Expr.sum)
    if values.has_nulls():
        totals.scatter(np.flatnonzero(_count_present(values, groups) == 0), None)
    return columns.from_polars(totals)


def _add_floats(numbers: np.ndarray, largest: float, groups: Groups) -> np.ndarray:
    """Rounded to a grid coarse enough, the numbers add exactly. The crumbs are added apart."""
    with np.errstate(over="ignore", invalid="ignore"):
        if not largest < _OFF_THE_GRID:
            # One key's NaN or infinity must not cost the other keys their digits.
            fits = np.abs(numbers) < _OFF_THE_GRID
            usual = np.where(fits, numbers, 0.0)
            totals = _add_floats(usual, np.abs(usual).max(), groups)
            return np.asarray(totals + groups.add(np.where(fits, 0.0, numbers)))
        pivot = math.ldexp(1, math.frexp(largest)[1] + len(numbers).bit_length() + 1)
        coarse = numbers + pivot
        coarse -= pivot
        exact = groups.add(coarse)
        return np.asarray(exact + groups.add(np.subtract(numbers, coarse, out=coarse)))


def _count_present(values: pl.Series, groups: Groups) -> np.ndarray:
    if columns.is_packed(values.dtype):
        (packed,) = columns.fields(values).values()
        is_present = packed != pl.Series([packing.pack(None)])
        return groups.add(columns.numpy(is_present.cast(pl.Int64)))
    if values.has_nulls():
        return groups.add(values.is_not_null().cast(pl.Int64).to_numpy())
    return groups.sizes


class Mean(Aggregator):
    name = "agg.mean"
    _sum = Sum(name)

    def start(self, values: pl.Series) -> Fold:
        add_up = self._sum.start(values)
        return lambda groups: self._state(add_up(groups), _count_present(values, groups))

    def merge(self, states: pl.Series) -> Fold:
        totals, counts = columns.fields(states).values()
        add_up = self._sum.merge(totals)
        return lambda groups: self._state(add_up(groups), groups.add(counts.to_numpy()))

    def finish(self, states: pl.Series) -> pl.Series:
        totals, counts = columns.fields(states).values()
        if totals.dtype in (pl.Int64, pl.Float64):
            return totals / counts
        pairs = zip(columns.to_python(totals), counts.to_list(), strict=True)
        return columns.from_python([total / count if count else None for total, count in pairs])

    def _state(self, totals: pl.Series, counts: np.ndarray) -> pl.Series:
        return columns.record({"total": totals, "count": pl.Series(counts)})


class Extreme(Aggregator):
    """The least or the greatest value. As in a sum, one NaN makes the result NaN."""

    def __init__(self, which: Literal["min", "max"]) -> None:
        self.name = f"agg.{which}"
        self._greatest = which == "max"

    def start(self, values: pl.Series) -> Fold:
        if values.dtype == pl.Float64:
            return in_polars(values, pl.Expr.nan_max if self._greatest else pl.Expr.nan_min)
        if values.dtype in COMPARABLE:
            return in_polars(values, pl.Expr.max if self._greatest else pl.Expr.min)
        return in_python(values, self._pick)

    def merge(self, states: pl.Series) -> Fold:
        return self.start(states)

    def _pick(self, values: list[Any]) -> Any:
        values = present(values)
        if not values:
            return None
        if all(type(value) is np.ndarray for value in values):
            return reduce(np.maximum if self._greatest else np.minimum, values)
        for value in values:
            if type(value) is float and value != value:
                return value
        return ranked(values, self.name)[-1 if self._greatest else 0]


def ranked(values: list[Any], user: str) -> list[Any]:
    """Values from least to greatest, in an order that does not depend on how they came."""
    if any(isinstance(value, set | frozenset | dict | np.ndarray) for value in values):
        wrong = next(v for v in values if isinstance(v, set | frozenset | dict | np.ndarray))
        raise columns.wrong_type(user, "values that have an order", wrong)
    try:
        if _has_nan(values):
            return sorted(values, key=keys.encode)
        if len(set(map(type, values))) > 1:
            values = sorted(values, key=lambda value: type(value).__name__)  # To settle 1 and 1.0.
        return sorted(values)
    except (TypeError, packing.Unsupported) as error:
        raise UsageError(f"{user} cannot compare the values under one key: {error}") from None


def _has_nan(values: Any) -> bool:
    return any(_has_nan(value) if type(value) is tuple else value != value for value in values)
