"""Statistics in exact arithmetic, to compare with."""

import math
from fractions import Fraction


def exact_moments(values, weights=None):
    xs = [Fraction(x) for x in values]
    ws = [Fraction(w) for w in weights] if weights is not None else [Fraction(1)] * len(xs)
    total = sum(ws)
    mean = sum(w * x for w, x in zip(ws, xs, strict=True)) / total
    sums = {k: sum(w * (x - mean) ** k for w, x in zip(ws, xs, strict=True)) for k in (2, 3, 4)}
    figures = {"mean": float(mean)} | {f"m{k}": float(sums[k] / total) for k in sums}
    return figures | ({"sd": math.sqrt(sums[2] / (total - 1))} if total > 1 else {})


def exact_covariance(xs, ys, weights):
    rows = [tuple(map(Fraction, row)) for row in zip(xs, ys, weights, strict=True)]
    total = sum(w for _, _, w in rows)
    mean_x = sum(w * x for x, _, w in rows) / total
    mean_y = sum(w * y for _, y, w in rows) / total
    return float(sum(w * (x - mean_x) * (y - mean_y) for x, y, w in rows) / (total - 1))
