"""Random jobs give what a few lines of plain Python give, however the work is cut up."""

import random
from collections import Counter
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest

from mrjobs.engine import budget
from tests.engine.harness import typed

KEYS = [
    lambda r: r.choice("abcdé") * r.randrange(4),
    lambda r: r.randrange(-5, 30),
    lambda r: r.choice([1, 1.0, True, "1", None, b"1", 0.5, 2**70, date(2026, 1, 2), ()]),
    lambda r: (r.choice("ab"), r.choice([0, 1, 1.0, None])),
    lambda r: "hot" if r.random() < 0.7 else str(r.random()),
]
NUMBERS = [
    lambda r: 1,
    lambda r: r.randrange(-9, 9),
    lambda r: r.choice([None, 2**62, 7]),
    lambda r: r.choice([None, 0.25, 8.5, 3]),
]
ANYTHING = [
    *NUMBERS,
    lambda r: (r.randrange(9), r.choice([None, "x", 0.5])),
    lambda r: {r.choice("aab"): r.random()},
    lambda r: r.choice([[1, (2,)], {3}, "s", b"b", True, 1.0, Decimal("1.10"), timedelta(1), {}]),
    lambda r: datetime(2026, 1, r.randrange(1, 9)),
]


def known(values):
    return [value for value in values if value is not None]


REDUCERS = {
    "lambda key, values: (len(values), list(values))": (ANYTHING, lambda v: [(len(v), v)]),
    "lambda key, values: (value for value in values)": (ANYTHING, lambda v: v),
    "agg.count": (ANYTHING, lambda v: [len(v)]),
    "agg.sum": (NUMBERS[:3], lambda v: [sum(known(v))]),
    "agg.max": (NUMBERS, lambda v: [max(known(v), default=None)]),
    "agg.largest(3)": (NUMBERS, lambda v: [sorted(known(v), reverse=True)[:3]]),
    "agg.counts": (NUMBERS, lambda v: [dict(sorted(Counter(known(v)).items()))]),
    "{'n': agg.count_distinct, 'q': agg.quantile(0.3)}": (
        NUMBERS,
        lambda v: [
            {
                "n": len(set(known(v))),
                "q": float(np.quantile(np.array(known(v), float), 0.3)) if known(v) else None,
            }
        ],
    ),
    "combiner = lambda key, values: sum(value or 0 for value in values)": (
        NUMBERS[:3],
        lambda v: [sum(known(v))],
    ),
    "None": (ANYTHING, None),
}


def place(key):
    """Sorts as the manual says keys do, and is equal for equal keys."""
    kind = float if type(key) is int else type(key)
    rank = [type(None), bool, float, str, bytes, date, datetime, tuple].index(kind)
    return rank, tuple(map(place, key)) if kind is tuple else () if key is None else key


def reported(key):
    if type(key) is tuple:
        return tuple(map(reported, key))
    return int(key) if type(key) is float and key.is_integer() else key


def model(pairs, reducer):
    if reducer is None:
        return [(reported(key), value) for key, value in pairs]
    groups = {}
    for key, value in pairs:
        groups.setdefault(place(key), (reported(key), []))[1].append(value)
    return [(key, out) for _, (key, values) in sorted(groups.items()) for out in reducer(values)]


@pytest.mark.parametrize("seed", range(50))
def test_random_job(seed, make, given, monkeypatch):
    r = random.Random(seed)
    reducer, (values, reduce) = list(REDUCERS.items())[seed % len(REDUCERS)]
    given.lines, files = [], {}
    keys = r.sample(KEYS, r.choice([1, 1, 2]))
    for number in range(r.randrange(1, 6)):
        key, value, start = r.choice(keys), r.choice(values), len(given.lines)
        for _ in range(r.randrange(25)):
            given.lines.append([(key(r), value(r)) for _ in range(r.randrange(4))])
        files[f"{number}.txt"] = "".join(f"{n}\n" for n in range(start, len(given.lines)))
    sizes = {name: r.choice([150, 700, 10**7]) for name in vars(budget.DEFAULT)}
    monkeypatch.setattr(
        budget, "DEFAULT", budget.Budget(**sizes | {"buffer_rows": r.choice([1, 9, 999])})
    )
    script = f"""
        import given
        def map_line(line, emit):
            for key, value in given.lines[int(line)]:
                emit(key, value)
        reducer = {reducer}
    """
    job = make(script, files, max_bad_records=r.choice([0, 0, 5]))

    result = job.run(
        split_size=r.choice([None, None, 11, 40]),
        reducers=r.choice([1, 2, 5]),
        packs=r.randrange(1, 4),
    )

    expected = model([pair for line in given.lines for pair in line], reduce)
    assert typed(list(result)) == typed(expected)
    assert len(result) == len(result.to_polars()) == len(expected)
    offset = r.randrange(len(expected) + 1)
    assert typed(list(result.pairs(offset, 5))) == typed(expected[offset : offset + 5])
    assert not list(job.home.glob("attempt-*/*"))
