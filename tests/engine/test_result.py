import csv
import gc
import io
import json
import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from mrjobs.engine.result import Result
from mrjobs.engine.tables import export
from mrjobs.errors import JobFailed, MrjobsError, UsageError
from tests.engine.harness import typed

FIRST = "lambda key, values: values[0]"


def text(result, table_format, **options):
    return b"".join(result.stream(table_format, **options)).decode()


def test_json_lines_are_strict(emitting):
    pairs = [
        (("a", 1), math.nan),
        (math.inf, [-math.inf, {2, 1}, np.array([[1.5]])]),
        (b"\xff", {1: date(2026, 1, 2), (2, 3): Decimal("1.10"), None: timedelta(seconds=90)}),
        ("\udc80é\n", 2**70),
        (None, {1: "a", "1": "b"}),
    ]
    expected = [
        {"key": ["a", 1], "value": "NaN"},
        {"key": "Infinity", "value": ["-Infinity", [1, 2], [[1.5]]]},
        {"key": "/w==", "value": {"1": "2026-01-02", "[2,3]": "1.10", "null": "PT90S"}},
        {"key": "\udc80é\n", "value": 2**70},
        {"key": None, "value": [[1, "a"], ["1", "b"]]},
    ]
    together, apart = emitting(pairs), emitting(pairs, tasks=5)
    lines = text(together, "jsonl").splitlines()
    assert [json.loads(line, parse_constant=pytest.fail) for line in lines] == expected
    assert text(apart, "jsonl") == text(together, "jsonl")
    assert together.json_rows(1, 2) == expected[1:3]


@pytest.mark.parametrize(
    ("values", "dtype", "shown"),
    [
        ([1, None, 0.5], pl.Float64, [1.0, None, 0.5]),
        ([2**53 + 1, 0.5], pl.String, ["9007199254740993", "0.5"]),
        ([2**70, 1], pl.Decimal(38, 0), [2**70, 1]),
        ([10**40], pl.String, [str(10**40)]),
        ([Decimal("1.5"), Decimal("0.25"), 3], pl.Decimal(38, 2), [1.5, 0.25, 3]),
        (["a", 1, True, [1]], pl.String, ["a", "1", "true", "[1]"]),
        ([(1, 2), (3, None)], pl.List(pl.Int64), [[1, 2], [3, None]]),
        ([[1], [], None, (0.5, 2), {3}], pl.List(pl.Float64), [[1], [], None, [0.5, 2], [3]]),
        ([np.ones((1, 2), int)], pl.List(pl.List(pl.Int64)), [[[1, 1]]]),
        ([("a", 1), None], pl.Struct, [{"field_0": "a", "field_1": 1}, None]),
        ([[{"a": 1}], [{"b": "x"}]], pl.List, [[{"a": 1, "b": None}], [{"a": None, "b": "x"}]]),
        ([datetime(2026, 1, 2, tzinfo=UTC)], pl.Datetime, [datetime(2026, 1, 2, tzinfo=UTC)]),
    ],
    ids=ascii,
)
def test_a_column_has_one_type_that_changes_no_value(emitting, values, dtype, shown):
    for tasks in (1, len(values)):
        column = emitting(enumerate(values), tasks=tasks).to_polars()["value"]
        assert (column.dtype, column.to_list()) == (dtype, shown)


def test_key_names_and_dict_fields_are_columns(emitting):
    pairs = [
        (("mon", 200), {"n": 1, "day": 0.5}),
        (("tue", None), {"n": 2, "x": [1]}),
        (None, None),
    ]
    result = emitting(pairs, FIRST, tasks=2, more="key_names = ('day', 'status')")
    assert result.columns == result.to_polars().columns == ["day", "status", "n", "value_day", "x"]
    assert text(result, "csv").splitlines()[1:] == [",,,,", "mon,200,1,0.5,", "tue,,2,,[1]"]
    assert result.page(2, 5) == [("tue", None, 2, None, "[1]")]


def test_columns_do_not_depend_on_the_reducers(emitting):
    pairs = [(n, {f"f{(7 * n) % 5}": n, "n": 1}) for n in range(40)]
    tables = [text(emitting(pairs, FIRST, reducers=reducers), "csv") for reducers in (1, 3, 8)]
    assert tables[0] == tables[1] == tables[2]


def test_a_key_that_does_not_fit_key_names_fails(emitting):
    with pytest.raises(JobFailed, match="key_names has 2 names, but one key is 'a'"):
        emitting([("a", 1)], more="key_names = ('x', 'y')")


def test_whole_rows_have_no_key_column(make):
    script = "def map_batch(frame, emit): emit.frame(frame.with_columns(n=1))\nreducer = None"
    result = make(script, {"a.csv": "key\n" + "007\n" * 300}).run()
    assert result.to_polars().to_dicts() == [{"key": "007", "n": 1}] * 300
    assert list(result) == [(None, {"key": "007", "n": 1})] * 300


def test_an_empty_result_is_an_empty_table(emitting):
    result = emitting([], "agg.sum")
    assert (len(result), result.to_dict(), result.page(0, 9), result.top(3)) == (0, {}, [], None)
    assert (text(result, "csv"), text(result, "jsonl")) == ("key,value\n", "")
    assert pl.read_parquet(b"".join(result.stream("parquet"))).shape == (0, 2)


def test_csv_is_never_a_formula(emitting, tmp_path):
    cells = ["=1+1", " @x", "-a", "\tx", "-5", 'a,"b"\n']
    result = emitting([(cell, {"=h": -1}) for cell in cells])
    rows = list(csv.reader(io.StringIO(text(result, "csv"))))
    assert [row[0] for row in rows[1:]] == ["'=1+1", "' @x", "'-a", "'\tx", "-5", 'a,"b"\n']
    assert (rows[0], rows[1][1]) == (["key", "'=h"], "-1")
    result.write(tmp_path / "exact.csv")
    assert pl.read_csv(tmp_path / "exact.csv")["key"].to_list() == cells


def test_a_large_parquet_file_is_streamed_in_order(emitting, spilling, monkeypatch, tmp_path):
    monkeypatch.setattr(export, "_ROW_GROUP_BYTES", 300)
    result = emitting([(n, n if n < 90 else n / 2) for n in range(100)], FIRST, reducers=3)
    result.write(tmp_path / "r.parquet")
    assert pl.read_parquet(tmp_path / "r.parquet").equals(result.to_polars())


def test_an_unknown_suffix_writes_nothing(emitting, tmp_path):
    with pytest.raises(UsageError, match="csv, jsonl or parquet"):
        emitting([]).write(tmp_path / "r.xlsx")
    assert not list(tmp_path.glob("*r.xlsx*"))


@pytest.mark.parametrize("reducer", ["None", "lambda key, values: (value for value in values)"])
def test_every_page(emitting, spilling, reducer):
    pairs = [(n // 9, n) for n in range(120)]
    result = emitting(pairs, reducer, tasks=4, reducers=3)
    for offset in range(0, 130, 7):
        assert result.page(offset, 10) == pairs[offset : offset + 10]


def test_top_keys(emitting, either_budget):
    pairs = [(("k", n), n % 20) for n in range(60)] + [
        ("nan", math.nan),
        (None, 2**53),
        ("z", None),
    ]
    result = emitting(pairs, FIRST, reducers=2)
    assert result.top(3) == [("None", 2**53), ("k, 19", 19), ("k, 39", 19)]
    assert emitting([("a", "text")]).top(3) is None


@pytest.mark.parametrize("pairs", [[("a", 1), ("a", 2)], [(1, 1), (True, 2)]])
def test_to_dict_never_drops_a_row(emitting, pairs):
    with pytest.raises(MrjobsError, match="would lose rows"):
        emitting(pairs).to_dict()


def test_a_packed_result_arrives_whole_or_not_at_all(emitting):
    pairs = [((n, None), {n, Decimal(n + 1)}) for n in range(9)]
    data = b"".join(emitting(pairs, FIRST, reducers=3).pack())
    chunks = [data[at : at + 101] for at in range(0, len(data), 101)]
    assert typed(list(Result.unpack(chunks))) == typed(pairs)
    stream = Result.unpack(chunks).stream("jsonl")
    gc.collect()
    assert b"".join(stream).count(b"\n") == 9
    for broken in (data[:-1], data + b"x", b"<html>" * 20):
        with pytest.raises(MrjobsError):
            Result.unpack([broken])
