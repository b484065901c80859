"""The figures that users see, from finished states. A figure that is undefined is null."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mrjobs.matrix.moments import COVARIANCE, MOMENTS, Floats, States

WeightKind = Literal["frequency", "reliability"]
Flags: TypeAlias = NDArray[np.bool_]

FRACTIONAL_NOTE = (
    "the weights are not whole numbers, so sample estimates need to know what they mean: "
    "set weight_kind to frequency or reliability"
)
# Nine weights of 1/9 add up to a little over 1, and must not be divided by the excess.
_ROUNDING = 1e-9


class _Figure(NamedTuple):
    values: Floats
    defined: Flags | bool = True


@np.errstate(all="ignore")
def report_moments(states: Mapping[str, Floats], kind: WeightKind | None = None) -> pl.DataFrame:
    """One row a state. The column `note` is there only if some row needs it."""
    sums = MOMENTS.centred(states)
    squares = _squares(sums, "x")
    m2, m3, m4 = (each / sums["weight"] for each in (squares, sums["sum_xxx"], sums["sum_xxxx"]))
    free, is_sample = _degrees_of_freedom(sums, kind)
    figures = {
        "min": _Figure(sums["min_x"]),
        "max": _Figure(sums["max_x"]),
        "mean": _Figure(sums["mean_x"]),
        "m2": _Figure(m2),
        "m3": _Figure(m3),
        "m4": _Figure(m4),
        "variance": _Figure(squares / free, is_sample),
        "sd": _Figure(np.sqrt(squares / free), is_sample),
        "skewness": _Figure(m3 / m2 / np.sqrt(m2), m2 != 0),
        "kurtosis": _Figure(m4 / m2 / m2 - 3, m2 != 0),
    }
    return _report(sums, figures, kind)


@np.errstate(all="ignore")
def report_covariance(states: Mapping[str, Floats], kind: WeightKind | None = None) -> pl.DataFrame:
    """One row a state, with `note` as for moments."""
    sums = COVARIANCE.centred(states)
    products = sums["sum_xy"]
    spread = np.sqrt(_squares(sums, "x")) * np.sqrt(_squares(sums, "y"))
    # An overflowed spread would otherwise pass for a correlation of 0.
    spread[np.isinf(spread)] = np.nan
    free, is_sample = _degrees_of_freedom(sums, kind)
    figures = {
        "mean_x": _Figure(sums["mean_x"]),
        "mean_y": _Figure(sums["mean_y"]),
        "covariance": _Figure(products / free, is_sample),
        "population_covariance": _Figure(products / sums["weight"]),
        "correlation": _Figure(np.clip(products / spread, -1.0, 1.0), spread != 0),
    }
    return _report(sums, figures, kind)


def _report(sums: States, figures: Mapping[str, _Figure], kind: WeightKind | None) -> pl.DataFrame:
    columns = [pl.Series(name, sums[name].astype(np.int64)) for name in ("count", "missing")]
    columns.append(pl.Series("weight", sums["weight"]))
    for name, (values, defined) in figures.items():
        columns.append(_only_where(pl.Series(name, values), (sums["count"] > 0) & defined))
    if kind is None and sums["fractional"].any():
        notes = pl.Series("note", [FRACTIONAL_NOTE]).new_from_index(0, len(sums["count"]))
        columns.append(_only_where(notes, sums["fractional"] > 0))
    return pl.DataFrame(columns)


def _only_where(column: pl.Series, defined: Flags) -> pl.Series:
    return column if defined.all() else column.set(pl.Series(~defined), None)


def _squares(sums: States, variable: str) -> Floats:
    # Rounding can leave a sum of squares just under zero.
    return np.maximum(sums[f"sum_{variable * 2}"], 0.0)


def _degrees_of_freedom(sums: States, kind: WeightKind | None) -> tuple[Floats, Flags]:
    """What a sample estimate divides by, and whether there is such an estimate."""
    weight = sums["weight"]
    if kind == "reliability":
        free = weight - sums["squared_weight"] / weight
        return free, (sums["count"] > 1) & (free > weight * _ROUNDING)
    are_counts = (sums["fractional"] == 0) | (kind == "frequency")
    return weight - 1, are_counts & (weight > 1 + _ROUNDING)
