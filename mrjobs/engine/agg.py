"""Ready-made reducers. They combine on the map side, a column at a time.

    reducer = agg.sum
    reducer = {"bytes": agg.sum.of("size"), "n": agg.count}

Every one but `count` skips None.
"""

from importlib import import_module
from typing import Any

from mrjobs.engine.aggregators.collecting import CountDistinct, Counts, Largest, Quantile
from mrjobs.engine.aggregators.simple import Count, Extreme, Mean, Sum
from mrjobs.engine.fold import Aggregator

sum = Sum()
count = Count()
min = Extreme("min")
max = Extreme("max")
mean = Mean()
count_distinct = CountDistinct()
counts = Counts()


def largest(k: int) -> Aggregator:
    """A list of the `k` largest values, largest first."""
    return Largest(k)


def quantile(q: float) -> Aggregator:
    """The exact quantile, interpolated as NumPy does. The median is `quantile(0.5)`."""
    return Quantile(q)


def __getattr__(name: str) -> Any:
    if name in ("moments", "covariance"):
        return getattr(import_module("mrjobs.engine.statistics"), name)
    raise AttributeError(
        f"agg has no {name!r}; it has sum, count, min, max, mean, count_distinct, counts, "
        "largest(k), quantile(q), moments and covariance"
    )
