import math
from collections import Counter, OrderedDict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from mrjobs.engine import columns
from mrjobs.engine.budget import Budget
from mrjobs.engine.buffer import Buffer
from tests.engine.harness import typed

LIST = "lambda key, values: list(values)"
VALUES = [
    None, True, 1, 1.0, -0.0, math.nan, 2**63, -(2**200), "", "\x00é", "\udc80", b"\x00",
    date.min, datetime.max, datetime(2026, 1, 1, tzinfo=UTC),
    datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
    timedelta.max, timedelta(microseconds=-1), Decimal("1.10"), Decimal("NaN"),
    (), (1,), (1, 1.0, True), (None, None), ((1, [2]), {3}), [],
    [1, 1.0, True], [[2**70, "\udc80"]],
    set(), {1, "a", (2, 3)}, frozenset({1}), {}, {"a": 1, "b": None}, {"b": 1, "a": 2},
    {"": 1}, {"*": 1, "^a$": 2}, {"\x01": b"x"}, {1: 2, (3, 4): [5], None: date.max}, {True: 1},
    {"a": {"b": (1,)}}, {"a": Decimal(1)}, Counter("aab"), OrderedDict(a=1),
    np.arange(6, dtype=np.int16).reshape(2, 3).T, np.array([]), np.array(1.5), np.array(["a"]),
]  # fmt: skip


@pytest.mark.parametrize("tasks", [1, len(VALUES)])
def test_every_value_reaches_the_reducer_and_the_result_intact(emitting, either_budget, tasks):
    result = emitting([("k", value) for value in VALUES], LIST, tasks)
    assert typed(list(result)) == typed([("k", VALUES)])


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_a_column_of_one_value_is_intact_and_fits_every_format(emitting, value):
    result = emitting([(1, value), (2, value), (3, None)], tasks=2)
    assert typed(list(result)) == typed([(1, value), (2, value), (3, None)])
    assert pl.read_parquet(b"".join(result.stream("parquet"))).equals(result.to_polars())
    assert len(pl.read_csv(b"".join(result.stream("csv")), infer_schema=False)) == 3
    assert len(b"".join(result.stream("jsonl")).splitlines()) == len(result.page(0, 9)) == 3


def test_numpy_scalars_arrive_as_python_ones(emitting):
    given = [np.float64(1), (np.int64(2), [np.True_]), np.datetime64("2026-01-02T03:04:05", "ns")]
    expected = [1.0, (2, [True]), datetime(2026, 1, 2, 3, 4, 5)]
    assert typed(emitting([(0, v) for v in given], LIST).to_dict()[0]) == typed(expected)


@pytest.mark.parametrize(
    ("holder", "place", "emitted"),
    [
        ("[0]", "held[0]", "held"),
        ("{0: 0}", "held[0]", "held"),
        ("np.zeros(1, int)", "held[0]", "held"),
        ("[0]", "held[0]", "(held,)"),
        ("[0]", "held[0]", "{0: held}"),
    ],
)
def test_a_value_is_captured_when_emitted(make, holder, place, emitted):
    job = make(f"""
        held = {holder}
        def map_line(line, emit):
            emit("other", (0,))
            for i in 1, 2, 3:
                {place} = i
                emit("k", {emitted})
        def reducer(key, values):
            return [int(np.ravel(value[0])[0]) for value in values]
    """)
    assert job.run().to_dict()["k"] == [1, 2, 3]


def test_a_result_is_captured_when_returned(emitting):
    reducer = "lambda key, values, held=[]: (held.append(key), held)[1]"
    assert emitting([(1, 0), (2, 0)], reducer).to_dict() == {1: [1], 2: [1, 2]}


def test_unordered_values_all_arrive_in_input_order(emitting, spilling):
    values = [{"n": n} if n % 7 else {"m": n} for n in range(300)]
    assert emitting([("k", v) for v in values], LIST, tasks=4).to_dict() == {"k": values}


def test_values_too_many_for_memory_act_as_a_sequence(emitting, spilling):
    reducer = """lambda key, v: (
                type(v).__name__, len(v), sum(v), sum(v), v[-2], v[3:9:2], next(reversed(v)), 7 in v
            )"""
    result = emitting([("k", n) for n in range(500)], reducer, tasks=2)
    assert result.to_dict()["k"] == (
        "SpilledValues",
        500,
        124750,
        124750,
        498,
        [3, 5, 7],
        499,
        True,
    )


def test_a_reducer_may_return_spilled_values_as_they_are(emitting, spilling):
    result = emitting([("k", n) for n in range(200)], "lambda key, values: values")
    assert result.to_dict() == {"k": list(range(200))}


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("object()", "type object"),
        ("(1, [1j])", "type complex"),
        ("{'a': bytearray()}", "type bytearray"),
        ("np.array([None])", "dtype object"),
        ("__import__('collections').defaultdict(int)", "Convert it with dict(...)"),
        ("(lambda a: (a.append(a), a)[1])([])", "contains itself"),
    ],
)
def test_other_types_are_refused_with_the_scripts_line(make, value, said):
    failure = make(f"""
        def map_line(line, emit):
            emit("k", {value})
        reducer = None
    """).failure()
    assert said in failure.message
    assert failure.script_line == 3


def test_a_reducers_unsupported_result_names_its_key(make):
    failure = make("""
        def map_line(line, emit): emit(line, 1)
        def reducer(key, values):
            return map(str, values)
    """).failure()
    assert "type map" in failure.message
    assert (failure.record, failure.script_line) == ("key 'x'", 3)


def test_frame_columns_arrive_as_their_python_values(make, given, either_budget):
    given.frame = pl.DataFrame(
        {
            "small": pl.Series([1, None], dtype=pl.UInt8),
            "wide": pl.Series([2**64 - 1, 0], dtype=pl.UInt64),
            "single": pl.Series([0.1, None], dtype=pl.Float32),
            "label": pl.Series(["a", "b"], dtype=pl.Categorical),
            "money": [Decimal("1.50"), None],
            "lists": [[1, None], []],
            "array": pl.Series([[1, 2], [3, 4]], dtype=pl.Array(pl.Int8, 2)),
            "nested": [{"a": 1, "b": [{"c": 2}]}, None],
            "span": [timedelta(1), None],
        }
    )
    job = make("""
        import given
        def map_batch(frame, emit):
            for name in given.frame.columns:
                emit.frame(given.frame, key=pl.lit(name), value=name)
        def reducer(key, values): return list(values)
    """)
    expected = dict(sorted(given.frame.to_dict(as_series=False).items()))
    assert typed(job.run().to_dict()) == typed(expected)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("frame", "needs key= and value="),
        ("frame, key='nope', value='line'", "no column 'nope'"),
        ("frame, key='line', value=1", "use pl.lit"),
        ("frame, key=pl.col('line').str.split(' '), value='line'", "a key cannot be a column"),
        ("[1], key='a', value='b'", "takes a Polars DataFrame"),
    ],
)
def test_wrong_calls_of_emit_frame(make, call, said):
    script = f"def map_batch(frame, emit): emit.frame({call})\nreducer = agg.count"
    assert said in make(script).failure().message


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: (1, x), lambda x: {"a": x}, lambda x: [x]])
@pytest.mark.parametrize("unit", ["x", b"x"])
def test_large_values_are_passed_on_before_they_pile_up(wrap, unit):
    sizes = []
    buffer = Buffer(lambda pairs: sizes.append(columns.size(pairs.values)), Budget(buffer=100_000))
    for length in [1] * 2000 + [20_000] * 100:
        buffer.emit("k", wrap(unit * length))
    buffer.close()
    assert sum(sizes) > 2_000_000
    assert max(sizes) < 200_000


def test_dicts_keep_their_own_order_of_names(emitting):
    values = [{"a": 1, "b": 2}, {"b": 3, "a": 4}]
    assert typed(emitting([(0, value) for value in values], LIST, 2).to_dict()[0]) == typed(values)


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ms"), pl.Datetime("us", "UTC")])
@pytest.mark.parametrize("value", ["'v'", "pl.concat_list('v')"])
def test_days_beyond_pythons_are_refused_when_emitted(make, given, dtype, value):
    script = f"""
        import given
        def map_batch(frame, emit): emit.frame(given.frame, key=pl.lit(0), value={value})
        reducer = agg.count
    """
    edges = pl.Series([date.min, None, date.max])
    given.frame = pl.DataFrame({"v": edges.cast(dtype)})
    assert make(script).run().to_dict() == {0: 3}
    given.frame = pl.DataFrame({"v": (edges.cast(pl.Int32) + 1).cast(pl.Date).cast(dtype)})
    assert "years 1 to 9999" in make(script).failure().message


@pytest.mark.parametrize(
    "arrays",
    [
        [np.arange(6.0).reshape(2, 3) + n for n in range(3)],
        [np.arange(2), np.arange(2.0), np.arange(2)],
        [np.zeros((2, 3)), np.ones((3, 2))],
        [np.array(["ab"]), np.array(["cd"])],
    ],
)
def test_arrays_read_together_keep_their_own_type_and_memory(arrays):
    arrays = [array.copy() for array in arrays * 100]
    read = columns.to_python(columns.from_python(arrays))
    read[0].flat[0] = read[0].flat[-1]
    arrays[0].flat[0] = arrays[0].flat[-1]
    for got, sent in zip(read, arrays, strict=True):
        np.testing.assert_array_equal(got, sent, strict=True)
