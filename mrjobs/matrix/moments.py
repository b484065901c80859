"""Weighted moments and covariance as states that merge, for many groups at once.

A state holds sums of powers of each value's distance from a *centre*: a float as near the mean
as rounding allows. States merge by moving their sums to a common centre with the binomial
theorem, which is the pairwise update of Chan and Pébay for any number of states. Keeping the
first-power sum, which that update takes to be zero, preserves the digits of the mean that a
float cannot hold. Without it, 10000000.1 and 10000000.3 in separate splits lose half the
digits of their variance.

A table of states is a dict of equally long arrays, one element a group.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import comb
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mrjobs.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Groups: TypeAlias = NDArray[np.integer[Any]]
States: TypeAlias = dict[str, Floats]
Powers: TypeAlias = tuple[int, ...]

TALLIES = ("count", "missing", "fractional", "squared_weight")
# Enough rows to outweigh the calls into NumPy, and few enough to keep the temporaries small.
CHUNK_ROWS = 500_000


class Statistic:
    """The sums of products of powers that one statistic needs, such as x², y² and xy.

    Every lower power of a listed one must be listed before it.
    """

    def __init__(self, variables: str, powers: Sequence[Powers]) -> None:
        self.variables = variables
        self.sums = {power: self._name(power) for power in powers}
        places = [f"{kind}_{name}" for name in variables for kind in ("min", "max", "centre")]
        self.fields = (*TALLIES, *places, *self.sums.values())
        self._steps = {power: _step_to(power) for power in powers if any(power)}
        # A product that only one other is made from can be overwritten, and so stays in the cache.
        uses = Counter(below for _, below in self._steps.values())
        self._spent = {power for power, count in uses.items() if count == 1 and sum(power) > 1}

    def _name(self, power: Powers) -> str:
        term = "".join(name * n for name, n in zip(self.variables, power, strict=True))
        return f"sum_{term}" if term else "weight"

    def of_rows(
        self,
        values: Sequence[Floats],
        weights: Floats | None = None,
        groups: Groups | None = None,
        size: int = 1,
    ) -> States:
        """One state for each of `size` groups. A row with a NaN in it counts as missing.

        `groups` gives each row's group in ascending order, and is None if all are in group 0.
        """
        tables, owners = [], []
        for start in range(0, max(len(values[0]), 1), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            members = None if groups is None or not len(groups) else groups[rows]
            low, high = (0, 1) if members is None else (int(members[0]), int(members[-1]) + 1)
            with np.errstate(all="ignore"):
                table = self._of_chunk(
                    [column[rows] for column in values],
                    None if weights is None else weights[rows],
                    _Runs(None if members is None else members - low, high - low),
                )
            tables.append(table)
            owners.append(np.arange(low, high))
        if len(tables) == 1 and len(owners[0]) == size:
            return tables[0]
        joined = {name: np.concatenate([table[name] for table in tables]) for name in self.fields}
        return self.merge(joined, np.concatenate(owners), size)

    def _of_chunk(self, values: list[Floats], weights: Floats | None, runs: "_Runs") -> States:
        missing = np.isnan(values[0])
        for column in values[1:]:
            missing |= np.isnan(column)
        dropped = missing
        if weights is not None:
            check_weights(weights)
            missing = (missing | np.isnan(weights)) & (weights != 0)
            dropped = missing | (weights == 0)
        state = {"missing": np.zeros(runs.size)}
        if dropped.any():
            state["missing"] = runs.sum(missing.astype(np.float64))
            kept = ~dropped
            values, runs = [column[kept] for column in values], runs.where(kept)
            weights = None if weights is None else weights[kept]
        state |= _tally(weights, runs, len(values[0]))

        distances = []
        for name, column in zip(self.variables, values, strict=True):
            total = runs.sum(column if weights is None else column * weights)
            place = _place(name, runs.min(column), runs.max(column), total / state["weight"])
            distances.append(column - runs.spread(place[f"centre_{name}"]))
            state |= place
        return state | {name: runs.sum(term) for name, term in self._terms(distances, weights)}

    def _terms(
        self, distances: list[Floats], weights: Floats | None
    ) -> Iterator[tuple[str, Floats]]:
        """What each sum adds up. Each is valid only until the next, which may take its memory."""
        terms: dict[Powers, Floats | None] = {(0,) * len(distances): weights}
        for power, (axis, below) in self._steps.items():
            lower, term = terms[below], distances[axis]
            if lower is not None:
                term = np.multiply(lower, term, out=lower if below in self._spent else None)
            terms[power] = term
            yield self.sums[power], term

    def merge(
        self, states: Mapping[str, Floats], groups: Groups | None = None, size: int = 1
    ) -> States:
        """One state for each group of states. `groups` and `size` are as for `of_rows`."""
        runs = _Runs(groups, size)
        merged = {name: runs.sum(states[name]) for name in TALLIES}
        # An empty state has no centre to move from.
        kept = states["count"] > 0
        if not kept.all():
            states, runs = {name: states[name][kept] for name in self.fields}, runs.where(kept)
        weight = runs.sum(states["weight"])
        offsets = []
        with np.errstate(all="ignore"):
            for name in self.variables:
                centres = states[f"centre_{name}"]
                low, high = runs.min(states[f"min_{name}"]), runs.max(states[f"max_{name}"])
                merged |= _place(name, low, high, runs.sum(centres * states["weight"]) / weight)
                offsets.append(centres - runs.spread(merged[f"centre_{name}"]))
            moved = self._moved(states, offsets)
            return merged | {name: runs.sum(sums) for name, sums in moved.items()}

    def centred(self, states: Mapping[str, Floats]) -> States:
        """The states with `mean_x` (and `mean_y`) added, and their sums taken about the means."""
        with np.errstate(all="ignore"):
            rests = {name: states[f"sum_{name}"] / states["weight"] for name in self.variables}
            means = {f"mean_{name}": states[f"centre_{name}"] + rests[name] for name in rests}
            return {**states, **means, **self._moved(states, [-rest for rest in rests.values()])}

    def _moved(self, states: Mapping[str, Floats], offsets: Sequence[Floats]) -> States:
        """Σ w (d + offset)^k from every Σ w d^j, one variable after another."""
        sums = {power: states[name] for power, name in self.sums.items()}
        for axis, offset in enumerate(offsets):
            moved = {}
            for power in sums:
                k = power[axis]
                total = sums[(*power[:axis], 0, *power[axis + 1 :])]
                for j in range(1, k + 1):
                    lower = sums[(*power[:axis], j, *power[axis + 1 :])]
                    total = total * offset + comb(k, j) * lower
                moved[power] = total
            sums = moved
        return {name: sums[power] for power, name in self.sums.items()}


def _step_to(power: Powers) -> tuple[int, Powers]:
    """Which variable, times which lower power, gives this one."""
    axis = next(axis for axis, n in enumerate(power) if n)
    return axis, tuple(n - (i == axis) for i, n in enumerate(power))


MOMENTS = Statistic("x", [(0,), (1,), (2,), (3,), (4,)])
COVARIANCE = Statistic("xy", [(0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1)])


def check_weights(weights: Floats) -> None:
    wrong = (weights < 0) | (weights == np.inf)
    if wrong.any():
        weight = weights[wrong.argmax()]
        kind = "negative" if weight < 0 else "infinite"
        raise InputError(f"a weight is {kind} ({weight:g}); weights must be finite and 0 or more")


def _tally(weights: Floats | None, runs: "_Runs", rows: int) -> States:
    count = runs.count(rows)
    if weights is None:
        return {"count": count, "weight": count, "squared_weight": count, "fractional": count * 0}
    return {
        "count": count,
        "weight": runs.sum(weights),
        "squared_weight": runs.sum(weights * weights),
        "fractional": runs.sum((weights != np.floor(weights)).astype(np.float64)),
    }


def _place(name: str, low: Floats, high: Floats, mean: Floats) -> States:
    """Any finite centre is right. Within the range, equal values are exactly 0 from it."""
    centre = np.fmin(np.fmax(mean, low), high)
    centre[~np.isfinite(centre)] = 0.0
    return {f"min_{name}": low, f"max_{name}": high, f"centre_{name}": centre}


class _Runs:
    """Reductions over rows that are sorted by group. Unlike bincount, reduceat sums pairwise."""

    def __init__(self, groups: Groups | None, size: int) -> None:
        self.size = size
        self._groups = groups if size > 1 else None
        self._starts: Groups = np.zeros(1, np.intp)
        self._present: Groups = self._starts
        if self._groups is not None and len(self._groups):
            changes = np.flatnonzero(self._groups[1:] != self._groups[:-1]) + 1
            self._starts = np.concatenate([self._starts, changes])
            self._present = self._groups[self._starts]

    def where(self, kept: NDArray[np.bool_]) -> "_Runs":
        return self if self._groups is None else _Runs(self._groups[kept], self.size)

    def count(self, rows: int) -> Floats:
        counts = np.zeros(self.size)
        counts[self._present] = rows if self._groups is None else np.diff(self._starts, append=rows)
        return counts

    def sum(self, column: Floats) -> Floats:
        return self._reduce(np.add, column, 0.0)

    def min(self, column: Floats) -> Floats:
        return self._reduce(np.minimum, column, np.inf)

    def max(self, column: Floats) -> Floats:
        return self._reduce(np.maximum, column, -np.inf)

    def spread(self, by_group: Floats) -> Floats:
        """Each row's element of `by_group`, or something that broadcasts to that."""
        return by_group[:1] if self._groups is None else by_group[self._groups]

    def _reduce(self, operation: np.ufunc, column: Floats, empty: float) -> Floats:
        if not len(column):
            return np.full(self.size, empty)
        alone = len(column) == len(self._starts)
        present = column if alone else operation.reduceat(column, self._starts)
        if len(present) == self.size:
            return present
        reduced = np.full(self.size, empty)
        reduced[self._present] = present
        return reduced
