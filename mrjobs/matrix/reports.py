"""The figures that users see, from finished states. A figure that is undefined is null."""

from collections.abc import Mapping
from typing import Literal

import polars as pl

from mrjobs.matrix.moments import COVARIANCE, MOMENTS, Floats

WeightKind = Literal["frequency", "reliability"]

FRACTIONAL_NOTE = (
    "the weights are not whole numbers, so sample estimates need to know what they mean: "
    "set weight_kind to frequency or reliability"
)
# Nine weights of 1/9 add up to a little over 1, and must not be divided by the excess.
_ROUNDING = 1e-9

_COUNT, _WEIGHT = pl.col("count"), pl.col("weight")
_TALLIES = (_COUNT.cast(pl.Int64), pl.col("missing").cast(pl.Int64), _WEIGHT)


def report_moments(states: Mapping[str, Floats], kind: WeightKind | None = None) -> pl.DataFrame:
    """One row a state. The column `note` is there only if some row needs it."""
    squares = _squares("x")
    m2, m3, m4 = squares / _WEIGHT, pl.col("sum_xxx") / _WEIGHT, pl.col("sum_xxxx") / _WEIGHT
    variance = squares / _degrees_of_freedom(kind)
    figures = {
        "min": pl.col("min_x"),
        "max": pl.col("max_x"),
        "mean": pl.col("mean_x"),
        "m2": m2,
        "m3": m3,
        "m4": m4,
        "variance": variance,
        "sd": variance.sqrt(),
        "skewness": pl.when(m2 != 0).then(m3 / m2 / m2.sqrt()),
        "kurtosis": pl.when(m2 != 0).then(m4 / m2 / m2 - 3),
    }
    return _report(MOMENTS.centred(states), figures, kind)


def report_covariance(states: Mapping[str, Floats], kind: WeightKind | None = None) -> pl.DataFrame:
    """One row a state, with `note` as for moments."""
    products = pl.col("sum_xy")
    spread = _squares("x").sqrt() * _squares("y").sqrt()
    figures = {
        "mean_x": pl.col("mean_x"),
        "mean_y": pl.col("mean_y"),
        "covariance": products / _degrees_of_freedom(kind),
        "population_covariance": products / _WEIGHT,
        "correlation": pl.when(spread != 0).then((products / spread).clip(-1.0, 1.0)),
    }
    return _report(COVARIANCE.centred(states), figures, kind)


def _report(
    states: Mapping[str, Floats], figures: Mapping[str, pl.Expr], kind: WeightKind | None
) -> pl.DataFrame:
    columns = [pl.when(_COUNT > 0).then(figure).alias(name) for name, figure in figures.items()]
    if kind is None and states["fractional"].any():
        note = pl.when(pl.col("fractional") > 0).then(pl.lit(FRACTIONAL_NOTE))
        columns.append(note.alias("note"))
    return pl.DataFrame(states).select(*_TALLIES, *columns)


def _squares(variable: str) -> pl.Expr:
    # Rounding can leave a sum of squares just under zero.
    return pl.col(f"sum_{variable * 2}").clip(lower_bound=0.0)


def _degrees_of_freedom(kind: WeightKind | None) -> pl.Expr:
    if kind == "reliability":
        free = _WEIGHT - pl.col("squared_weight") / _WEIGHT
        return pl.when((_COUNT > 1) & (free > _WEIGHT * _ROUNDING)).then(free)
    are_counts = pl.lit(True) if kind == "frequency" else pl.col("fractional") == 0
    return pl.when(are_counts & (_WEIGHT > 1 + _ROUNDING)).then(_WEIGHT - 1)
