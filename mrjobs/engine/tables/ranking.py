"""The keys with the largest values, for a chart."""

import heapq
from typing import Any

import numpy as np
import polars as pl

from mrjobs.engine import columns, keys
from mrjobs.engine.frames import KEY, VALUE
from mrjobs.engine.parts import Parts
from mrjobs.engine.tables import text


def top(parts: Parts, n: int) -> list[tuple[str, int | float]] | None:
    """Largest first, and equal values in key order. None unless the values are numbers."""
    if parts.about.value.name not in ("int", "int64", "float", "decimal"):
        return None
    best: list[tuple[Any, bytes]] = []
    for rows in parts.unordered() if n > 0 else ():
        # Floats only pick the candidates; the exact values rank them.
        sizes = columns.floats(rows[VALUE], "top").to_numpy()
        least = -float(best[-1][0]) if len(best) == n else -np.inf
        finite = sizes[np.isfinite(sizes) & (sizes >= least)]
        if not len(finite):
            continue
        least = np.partition(finite, -n)[-n] if len(finite) > n else finite.min()
        chosen = rows[np.flatnonzero(np.isfinite(sizes) & (sizes >= least))]
        if chosen[VALUE].dtype in (pl.Int64, pl.Float64):
            chosen = chosen.top_k(n, by=[VALUE, KEY], reverse=[False, True])
        negated = [-value for value in columns.to_python(chosen[VALUE])]
        best = heapq.nsmallest(n, [*best, *zip(negated, chosen[KEY].to_list(), strict=True)])
    return [
        (_label(keys.decode(key)), -value if type(value) is int else -float(value))
        for value, key in best
    ]


def _label(key: Any) -> str:
    return ", ".join(map(_label, key)) if type(key) is tuple else text.as_text(key) or repr(key)
