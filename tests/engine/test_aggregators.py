import math
import random
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pytest

from mrjobs.errors import JobFailed
from tests.engine.harness import typed

NAN = math.nan


@pytest.mark.parametrize(
    ("reducer", "values", "expected"),
    [
        ("agg.sum", [2**62] * 3, 13835058055282163712),
        ("agg.sum", [-(2**63), -1], -(2**63) - 1),
        ("agg.sum", [2**53, 1], 9007199254740993),
        ("agg.sum", [2**200, None, 1], 2**200 + 1),
        ("agg.sum", [1, 0.5, True], 2.5),
        ("agg.sum", [True, True], 2),
        ("agg.sum", [None, None], 0),
        ("agg.sum", [math.inf, 1.0], math.inf),
        ("agg.sum", [Decimal(10**30), Decimal("0.01")], Decimal(f"{10**30}.01")),
        ("agg.sum", [timedelta(1), timedelta(2)], timedelta(3)),
        ("agg.sum", [np.array([200], np.uint8)] * 2, np.array([400])),
        ("agg.sum", [np.ones((2, 1), np.float32)] * 3, np.full((2, 1), 3, np.float32)),
        ("agg.sum", [np.array([True, False])] * 3, np.array([3, 0])),
        ("agg.sum", [np.array([1, 2]), None, np.array([0.5, 1])], np.array([1.5, 3])),
        ("agg.count", [None, "a", [1]], 3),
        ("agg.mean", [1, None, 2], 1.5),
        ("agg.mean", [1, None, 2.0, 2**70], (3.0 + 2**70) / 3),
        ("agg.mean", [None], None),
        ("agg.mean", [np.array([1.0, 2]), np.array([3.0, 4])], np.array([2.0, 3])),
        ("agg.min", ["b", None, "a"], "a"),
        ("agg.min", [2**53 + 1, float(2**53 + 2)], 2**53 + 1),
        ("agg.min", [1.0, NAN, 0.0], NAN),
        ("agg.max", [1, NAN, 2], NAN),
        ("agg.max", [date(2026, 1, 1), date(2025, 1, 1)], date(2026, 1, 1)),
        ("agg.max", [(1, "b"), (2, "a"), (2, "c")], (2, "c")),
        ("agg.max", [False, True], True),
        ("agg.max", [None], None),
        ("agg.count_distinct", [1, 1.0, True, "1", None, NAN, -NAN, (1,)], 5),
        ("agg.count_distinct", [None], 0),
        ("agg.counts", ["b", "a", None, "b", 2.0, 2], {2: 2, "a": 1, "b": 2}),
        ("agg.counts", [None], {}),
        ("agg.largest(2)", [1, 3, None, 3, 2], [3, 3]),
        ("agg.largest(2)", [(1, "a"), (3, "b"), (2, "c")], [(3, "b"), (2, "c")]),
        ("agg.largest(2)", [1.0, NAN, 2], [NAN, 2]),
        ("agg.largest(9)", [None], []),
        ("agg.quantile(0.5)", [1, None, 2.0], 1.5),
        ("agg.quantile(1)", [1.0, math.inf], math.inf),
        ("agg.quantile(0)", [1.0, NAN], NAN),
        ("agg.quantile(0.5)", [None], None),
        ("agg.sum.of('n')", [{"n": 1}, None, {"m": 0, "n": 2}], 3),
        ("agg.sum.of(-1)", [(0, 1), [5, 2], (3,)], 6),
        (
            "{'n': agg.count, 'x': {'*': agg.max.of(0)}, 'mean': agg.mean.of(1)}",
            [("a", 1), ("b", 2.0), (None, None)],
            {"n": 3, "x": {"*": "b"}, "mean": 1.5},
        ),
    ],
    ids=ascii,
)
def test_result_whether_values_meet_in_the_map_or_the_reduce(emitting, reducer, values, expected):
    pairs = [(key, value) for value in values for key in "ab"]
    for tasks in (1, len(values)):
        result = emitting(pairs, reducer, tasks)
        assert typed(list(result)) == typed([("a", expected), ("b", expected)])


def test_a_key_with_only_none_does_not_take_its_neighbours_type(emitting):
    pairs = [("a", None), ("b", 0.5), ("a", 2**53 + 1), ("c", None)]
    assert typed(emitting(pairs, "agg.sum", 2).to_dict()) == typed(
        {"a": 2**53 + 1, "b": 0.5, "c": 0}
    )


@pytest.mark.parametrize("odd", [0.5, math.nan, math.inf, -math.inf, 1e300])
def test_float_sums_do_not_gather_rounding_errors(emitting, odd):
    r = random.Random(0)
    values = [r.uniform(-1, 1) * 10 ** r.randrange(6) for _ in range(20_000)]
    pairs = [(2, odd), (2, 1.0), *((n % 2, value) for n, value in enumerate(values))]
    result = emitting(pairs, "agg.sum").to_dict()
    assert repr(result.pop(2)) == repr(odd + 1)
    assert result == {0: math.fsum(values[::2]), 1: math.fsum(values[1::2])}


@pytest.mark.parametrize("q", [0, 0.07, 0.5, 0.95, 1])
def test_quantiles_equal_numpys(emitting, either_budget, q):
    values = np.random.default_rng(5).normal(size=151).round(1).tolist()
    reducer = f"{{'q': agg.quantile({q}), 'distinct': agg.count_distinct, 'n': agg.count}}"
    result = emitting([("k", value) for value in values], reducer, tasks=3)
    expected = {"q": np.quantile(values, q), "distinct": len(set(values)), "n": 151}
    assert result.to_dict() == {"k": expected}


@pytest.mark.parametrize(
    ("reducer", "values", "said"),
    [
        ("agg.sum", ["12"], "A CSV column is text unless declared"),
        ("agg.mean", [{"a": 1}], "agg.mean needs numbers, but got the dict"),
        ("agg.sum", [Decimal(1), 0.5], "cannot add Decimal and float"),
        ("agg.sum", [np.zeros(1), np.zeros(2)], "shapes (1,) and (2,)"),
        ("agg.sum", [np.array([2**62])] * 3, "passes 64 bits"),
        ("agg.max", [1, "a"], "cannot compare"),
        ("agg.max", [{1}, {2}], "values that have an order"),
        ("agg.count_distinct", [[1]], "type list"),
        ("agg.counts", [1, True], "both True and 1"),
        ("agg.quantile(0.5)", ["1"], "needs numbers"),
        ("agg.quantile(95)", [1], "from 0 to 1"),
        ("agg.largest(0)", [1], "at least 1"),
        ("agg.sum.of('b')", [{"a": 1}], "agg.sum.of('b') found no such field"),
        ("agg.sum.of('b')", [(1, 2)], "go by position"),
        ("agg.median", [1], "agg has no 'median'"),
    ],
    ids=ascii,
)
def test_what_cannot_be_aggregated_is_named(emitting, reducer, values, said):
    with pytest.raises(JobFailed) as caught:
        emitting([("k", value) for value in values], reducer)
    assert said in caught.value.failure.message


@pytest.mark.parametrize("combiner", ["agg.sum", "lambda key, values: sum(values)"])
def test_a_combiner_shrinks_what_the_reducer_gets(emitting, combiner):
    reducer = "lambda key, values: (len(values), sum(values))"
    result = emitting([("k", 1)] * 100, reducer, tasks=2, more=f"combiner = {combiner}")
    assert result.to_dict() == {"k": (2, 100)}
