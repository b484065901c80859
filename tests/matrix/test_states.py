"""The formulas: states of rows, merged in any grouping, give the statistics of all the rows."""

import itertools
import math

import numpy as np
import pytest

from mrjobs.errors import InputError
from mrjobs.matrix import moments
from mrjobs.matrix.moments import COVARIANCE, MOMENTS
from mrjobs.matrix.reports import report_covariance, report_moments
from tests.matrix.exact import exact_covariance, exact_moments
from tests.support.public import public_file

NIST = "Lew Lottery Mavro Michelso NumAcc1 NumAcc2 NumAcc3 NumAcc4 PiDigits".split()  # noqa: SIM905
X = np.array([2.2, 3.2, 3.7, 4.4, 5.3, 5.7, 6.1, 6.4, 7.2, 7.8])


def floats(values):
    return np.array(values, dtype=float)


def merged(statistic, states):
    return statistic.merge({f: np.concatenate([s[f] for s in states]) for f in statistic.fields})


def describe(values, weights=None, kind=None):
    state = MOMENTS.of_rows([floats(values)], None if weights is None else floats(weights))
    return report_moments(state, kind).row(0, named=True)


def test_equal_values_have_no_variance():
    figures = describe([0.1] * 7)
    assert (figures["mean"], figures["variance"], figures["m4"]) == (0.1, 0, 0)
    assert figures["skewness"] is figures["kurtosis"] is None


def test_a_large_offset_cancels():
    assert describe([1e9 + 1, 1e9 + 2, 1e9 + 3])["variance"] == 1


@pytest.mark.parametrize("parts", list(itertools.permutations([[], [], [1e200, 1e200]])))
def test_empty_states_merge_in_any_order(parts):
    a, b, c = (MOMENTS.of_rows([floats(part)]) for part in parts)
    figures = report_moments(merged(MOMENTS, [merged(MOMENTS, [a, b]), c])).row(0, named=True)
    assert [figures[name] for name in ("mean", "m2", "m3", "m4")] == [1e200, 0, 0, 0]


def test_a_zero_weight_drops_the_row():
    figures = describe([9, 1, 5, math.inf, math.nan], [0, 1, 3, 0, 0])
    names = ("count", "missing", "max", "mean", "m2", "m3", "m4")
    assert [figures[name] for name in names] == [2, 0, 5, 4, 3, -6, 21]


@pytest.mark.parametrize("weight", [-1, math.inf])
def test_impossible_weights_are_refused(weight):
    with pytest.raises(InputError, match=r"a weight is (negative|infinite)"):
        describe([1, 2], [1, weight])


@pytest.mark.parametrize(
    ("kind", "variance"), [(None, None), ("frequency", None), ("reliability", 7.5)]
)
def test_normalised_weights(kind, variance):
    figures = describe(range(1, 10), [1 / 9] * 9, kind)
    assert figures["m2"] == pytest.approx(20 / 3)
    assert figures["variance"] == pytest.approx(variance)
    assert ("weight_kind" in figures.get("note", "")) == (kind is None)


def test_fractional_weights_may_be_declared_counts():
    assert describe([1, 3], [1.5, 1.5])["variance"] is None
    assert describe([1, 3], [1.5, 1.5], "frequency")["variance"] == 1.5


@pytest.mark.parametrize("kind", [None, "frequency", "reliability"])
def test_one_value_has_no_sample_variance(kind):
    figures = describe([5], kind=kind)
    assert (figures["m2"], figures["variance"], figures["sd"]) == (0, None, None)


def test_only_missing_values():
    figures = describe([math.nan, 2], [1, math.nan])
    assert [figures.pop(name) for name in ("count", "missing", "weight")] == [0, 2, 0]
    assert set(figures.values()) == {None}


def test_infinity_shows():
    figures = describe([1, math.inf])
    assert figures["mean"] == figures["max"] == math.inf
    assert math.isnan(figures["variance"])


def test_the_mean_of_the_largest_floats_does_not_overflow():
    assert describe([1.5e308, 1.7e308])["mean"] == pytest.approx(1.6e308)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        (None, (2.916, -1.0728, 16.6962, 32.504)),
        (
            np.arange(1.0, 11),
            (1.9186975206611567, -1.9315446671675431, 10.879834447832797, 21.81742895622895),
        ),
    ],
)
def test_values_from_systemds(weights, expected):
    figures = describe(X, weights)
    covariance = report_covariance(COVARIANCE.of_rows([X, X * X], weights))["covariance"][0]
    found = (figures["m2"], figures["m3"], figures["m4"], covariance)
    assert found == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("name", NIST)
def test_nist_sets_merged_one_state_at_a_time(name):
    values = np.loadtxt(public_file(f"nist/{name}.csv"), skiprows=1)
    exact = exact_moments(values)
    for size in (max(1, len(values) // 100), 37, len(values)):
        total = MOMENTS.of_rows([values[:0]])
        for start in range(0, len(values), size):
            total = merged(MOMENTS, [total, MOMENTS.of_rows([values[start : start + size]])])
        figures = report_moments(total).row(0, named=True)
        assert figures["mean"] == pytest.approx(exact["mean"], rel=1e-14, abs=0)
        assert figures["sd"] == pytest.approx(exact["sd"], rel=1e-13, abs=0)


@pytest.mark.parametrize("seed", range(12))
def test_groups_agree_with_exact_arithmetic(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(moments, "CHUNK_ROWS", int(random.integers(3, 80)))
    rows, size = 150, 6
    groups = np.sort(random.choice([0, 1, 3, 4], rows))  # Groups 2 and 5 have no rows.
    x = random.exponential(size=rows) + 10.0 ** random.integers(0, 10)
    y = random.normal(size=rows) - x
    x[random.random(rows) < 0.1] = math.nan
    weights = random.integers(0, 5, rows).astype(float)

    found = report_moments(MOMENTS.of_rows([x], weights, groups, size)).to_dicts()
    paired = report_covariance(COVARIANCE.of_rows([x, y], weights, groups, size)).to_dicts()

    assert found[2]["count"] == found[5]["count"] == 0
    for group in (0, 1, 3, 4):
        counted = (groups == group) & (weights > 0)
        own = counted & ~np.isnan(x)
        assert found[group]["missing"] == counted.sum() - own.sum()
        assert (found[group]["min"], found[group]["max"]) == (x[own].min(), x[own].max())
        exact = exact_moments(x[own], weights[own])
        assert {name: found[group][name] for name in exact} == pytest.approx(exact, rel=1e-12)
        covariance = exact_covariance(x[own], y[own], weights[own])
        assert paired[group]["covariance"] == pytest.approx(covariance, rel=1e-12)
