import json
import math
from datetime import date

import polars as pl
import pytest

from mrjobs import limits
from mrjobs.formats.jsonl import frames
from tests.formats.splits import at_every_split, error_of, items, read_file, table

NAME = "t.jsonl"


def jsonl(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def test_unicode_separators_do_not_end_a_record():
    assert table(jsonl({"t": "a\u2028b\x85c"}), NAME) == [("a\u2028b\x85c",)]


def test_bom_line_ends_and_blank_lines():
    reading = at_every_split('\ufeff{"a":1}\r\n \r\n{"a":2}', NAME)
    assert (reading.items, reading.lines) == ([{"a": 1}, {"a": 2}], [1, 3])
    assert table('{"a":1}\r{"a":2}\r', NAME) == [(1,), (2,)]


def test_records_keep_their_own_types():
    records = [{"v": 1}, {"v": 1.0}, {"v": True}, {"v": 10**30}, {"v": math.nan, "w": [{}]}]
    assert repr(items(jsonl(*records), NAME)) == repr(records)


@pytest.mark.parametrize("form", ["records", "frames"])
@pytest.mark.parametrize(
    "line", ['{"a":', "[1]", "7", '{"a":1}{"a":2}', '{"a":"\\ud800"}', "[NaN]"]
)
def test_a_line_that_is_not_one_object(line, form):
    data = f'{{"a":1}}\n{line}\n{{"a":3}}\n'.encode()
    error = read_file(data, NAME, form).error
    assert (error.line, error.record) == (2, line)
    reading = read_file(data, NAME, form, split=5, lenient=True)
    assert (reading.items, [bad.line for bad in reading.bad]) == ([{"a": 1}, {"a": 3}], [2])


@pytest.mark.parametrize("columns", [None, {"b": int}])
@pytest.mark.parametrize("form", ["records", "frames"])
def test_nesting_is_limited(form, columns):
    def nested(depth):
        return b'{"b":1,"a":' + b"[" * (depth - 1) + b"1" + b"]" * (depth - 1) + b"}\n"

    assert read_file(nested(limits.NESTING_DEPTH), NAME, form, columns=columns).error is None
    for depth in (limits.NESTING_DEPTH + 1, 100_000):
        assert (
            "nested deeper" in read_file(nested(depth), NAME, form, columns=columns).error.message
        )
    shallow = jsonl({"b": 1, "a": '\\"[' * 300, "c": [[1]] * 300})
    assert read_file(shallow, NAME, form, columns=columns).error is None


def test_declared_columns():
    data = jsonl(
        {"N": 1, "x": 2, "d": "03/04/2026", "other": []},
        {"N": "2", "x": "NA", "d": "13/04/2026", "s": 7},
        {"N": 2.0**64},
    )
    assert table(data, NAME, columns={"n": int, "x": float, "d": date, "s": str}) == [
        (1, 2.0, date(2026, 4, 3), None),
        (2, None, date(2026, 4, 13), "7"),
        (2**64, None, None, None),
    ]


@pytest.mark.parametrize("form", ["records", "frames"])
@pytest.mark.parametrize(
    ("kind", "value"), [(int, 1.5), (int, True), (str, [1]), (date, 5), (float, 10**400)]
)
def test_a_value_of_another_type_is_not_coerced(kind, value, form):
    error = read_file(jsonl({"v": None}, {"v": value}), NAME, form, columns={"v": kind}).error
    assert error.line == 2
    assert "column 'v'" in error.message


def test_every_frame_of_a_file_has_the_same_columns():
    data = jsonl(
        {"a": 1, "o": {"p": 1}}, {"a": 2.5, "l": [1, 0.5]}, {}, {"a": math.inf, "o": {"q": "x"}}
    )
    reading = at_every_split(data, NAME, "frames")
    assert reading.items == [
        {"a": 1.0, "o": {"p": 1, "q": None}, "l": None},
        {"a": 2.5, "o": None, "l": [1.0, 0.5]},
        {"a": None, "o": None, "l": None},
        {"a": math.inf, "o": {"p": None, "q": "x"}, "l": None},
    ]
    schemas = read_file(data, NAME, "frames", split=1).schemas
    assert schemas == reading.schemas * 4


@pytest.mark.parametrize("late", [{"a": "1"}, {"a": True}, {"a": 1.5}, {"a": 2**63}, {"b": 1}])
def test_a_record_that_does_not_fit_the_top_of_its_file(late, monkeypatch):
    monkeypatch.setattr(frames, "SCHEMA_BYTES", 5)
    error = error_of(jsonl({"a": 1}, {"a": 2}, late), NAME, "frames")
    assert error.line == 3
    assert "declare `columns`" in error.message


def test_odd_keys_and_no_keys():
    assert table(jsonl({'a"\\\n': {"": 1}}), NAME) == [({"": 1},)]
    assert read_file(b"{}\n{}\n", NAME, "frames").lines == [1, 2]


def test_keys_that_are_really_data_are_refused_for_frames():
    data = jsonl(*({"id": 1, "by_user": {f"u{n}": 1}} for n in range(limits.JSON_FRAME_KEYS)))
    assert "different keys" in read_file(data, NAME, "frames").error.message
    assert read_file(data, NAME, "frames", columns={"id": object}).error is None


def test_a_column_read_as_stored():
    data = jsonl({"g": 7, "x": 1, "other": 1}, {"g": 8, "x": 2, "other": "mixed"})
    reading = at_every_split(data, NAME, "frames", columns={"g": object, "x": float})
    assert reading.schemas == [pl.Schema({"g": pl.Int64, "x": pl.Float64})]
    assert reading.items == [{"g": 7, "x": 1.0}, {"g": 8, "x": 2.0}]


@pytest.mark.parametrize("form", ["records", "frames"])
def test_a_declared_key_that_no_record_has(form):
    data, columns = jsonl({"amount": 1}, {"amount": 2}), {"ammount": int, "note": str}
    message = error_of(data, NAME, form, columns=columns, optional="note").message
    assert "the key 'ammount'; the file has 'amount'" in message
    found = items(data, NAME, form, columns={"amount": int, "note": str}, optional="x,note")
    assert found == [{"amount": 1, "note": None}, {"amount": 2, "note": None}]


def test_a_rare_key_far_down_a_file():
    data = jsonl(*[{"text": "x" * 1000}] * 200, {"Error": 7})
    reading = read_file(data, NAME, split=90_000, columns={"error": int})
    assert [item["error"] for item in reading.items] == [None] * 200 + [7]
