"""Parquet as Spark, Arrow, pandas and DuckDB write it. `data/make.py` makes the files."""

import io
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from mrjobs.formats.parquet import split
from tests.formats.splits import open_reader, read_file

DATA = Path(__file__).parent / "data"


def read(name, folder="", **options):
    return read_file((DATA / name).read_bytes(), folder + name, **options)


@pytest.mark.parametrize("split_size", [None, 150])
def test_int96_keeps_days_that_nanoseconds_cannot_reach(split_size):
    days = [datetime(9999, 12, 31), None, datetime(1, 1, 1), datetime(2026, 1, 2, 3, 4, 5, 6)]
    assert read("int96.parquet", split=split_size).items == [
        {"at": day, "nested": {"days": [day]}, "by_name": {"k": day}} for day in days
    ]
    declared = read("int96.parquet", split=split_size, columns={"at": datetime})
    assert declared.items == [{"at": day} for day in days]


@pytest.mark.parametrize("block_bytes", [10, 10**6])
def test_a_zone_that_is_only_an_offset(block_bytes, monkeypatch, capfd):
    monkeypatch.setattr(split, "BLOCK_BYTES", block_bytes)
    path = DATA / "arrow.parquet"
    with path.open("rb") as file:
        [batch] = open_reader(file, path.name, path.stat().st_size).records()
    assert batch.data == [
        {"at": datetime(2026, 3, 1, 12, tzinfo=UTC), "price": Decimal("1.10"), "city": "Köln"},
        {"at": None, "price": None, "city": None},
    ]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("block_bytes", [10, 10**6])
@pytest.mark.parametrize("name", ["interval.parquet", "wide_decimal.parquet"])
def test_columns_beside_one_that_cannot_be_read(name, block_bytes, monkeypatch, capfd):
    monkeypatch.setattr(split, "BLOCK_BYTES", block_bytes)
    assert read(name, columns={"id": int, "tag": str}).items == [{"id": 1, "tag": "a"}]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("interval.parquet", None, "column 'wait' holds intervals"),
        ("interval.parquet", {"wait": str}, "column 'wait' holds intervals"),
        ("interval.parquet", {"waits": object}, "column 'waits' holds intervals"),
        ("extensions.parquet", {"workday": date}, "'workday' holds pandas periods of the freq"),
        ("extensions.parquet", {"months": object}, "'months' holds pandas periods or 8-bit"),
        ("extensions.parquet", {"month": int}, "is of type date, not int"),
        ("wide_decimal.parquet", None, "a type that Polars cannot read"),
    ],
)
def test_a_column_that_cannot_be_read(name, columns, message):
    assert message in read(name, columns=columns).error.message


def test_a_period_is_its_start_as_pandas_gives_it():
    names = [name for name in read("periods.parquet").items[0] if not name.startswith("start")]
    assert len(names) == 15
    for name in names:
        columns = {name: datetime, f"start of {name}": datetime}
        rows = read("periods.parquet", columns=columns).items
        assert len(rows) == 3
        assert [row[name] for row in rows] == [row[f"start of {name}"] for row in rows]


def test_undeclared_periods_are_dates_or_times():
    first, _, missing = read("periods.parquet").items
    assert (first["Y-MAR"], first["M"]) == (date(2025, 4, 1), date(2026, 2, 1))
    assert first["h"] == datetime(2026, 2, 14, 15)
    assert set(missing.values()) == {None}


def test_extension_types_beside_a_zone_that_is_only_an_offset(capfd):
    columns = {**dict.fromkeys(["month", "band", "at", "flag", "doc"], object), "id": str}
    [row] = read("extensions.parquet", columns=columns).items
    assert row.pop("flag") is True
    assert row == {
        "month": date(2026, 2, 1),
        "band": {"left": 0, "right": 1},
        "at": datetime(2026, 3, 1, 12, tzinfo=UTC),
        "doc": "{}",
        "id": "12345678-9abc-def0-1234-56789abcdef0",
    }
    assert capfd.readouterr().err == ""


def test_text_stored_as_bytes():
    reading = read("duckdb.parquet", columns={"doc": str, "parts": object})
    assert reading.items == [{"doc": "{}", "parts": [{"a": 1}]}]


@pytest.mark.parametrize("columns", [None, {"until": date}, {"until": datetime}])
def test_a_date_beyond_python_is_named(columns):
    message = read("duckdb.parquet", columns=columns).error.message
    assert "column 'until'" in message and "years 1 to 9999" in message


def test_declared_columns_may_be_in_the_names_of_folders():
    folder = "t/Year=2026/shop=a%2Fb/day=__HIVE_DEFAULT_PARTITION__/city=hidden/"
    columns = {"year": int, "shop": str, "day": date, "city": str}
    assert read("arrow.parquet", folder, columns=columns).items == [
        {"year": 2026, "shop": "a/b", "day": None, "city": city} for city in ("Köln", None)
    ]
    assert read("arrow.parquet", folder, columns={"year": int}).items == [{"year": 2026}] * 2


def test_a_name_that_fits_two_columns_does_not_blame_the_file():
    stored = pl.DataFrame({"Id": [1], "ID": [2]})
    stored.write_parquet(file := io.BytesIO())
    error = read_file(file.getvalue(), "x.parquet", columns={"id": int}).error
    assert error.message.startswith("2 columns are named 'id'")


def test_a_column_that_older_files_lack():
    columns = {"price": float, "tax": float}
    assert "--read optional=tax" in read("arrow.parquet", columns=columns).error.message
    assert read("arrow.parquet", columns=columns, optional="tax").items == [
        {"price": 1.1, "tax": None},
        {"price": None, "tax": None},
    ]
