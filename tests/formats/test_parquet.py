import gzip
import io
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from mrjobs import limits
from mrjobs.formats import sizes
from tests.formats.splits import CountingFile, open_reader, read_file

NAME = "t.parquet"


def parquet(columns, **options):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file, **options)
    return file.getvalue()


@pytest.mark.parametrize("columns", [None, {"v": int}])
def test_parts_that_are_null_or_empty(columns):
    parts = [parquet({"v": [None]}), parquet({"v": []}), parquet({"v": [3, None, 4]}), b""]
    for split in (None, 1):
        readings = [read_file(part, NAME, split=split, columns=columns) for part in parts]
        assert not any(reading.error for reading in readings)
        assert [item["v"] for each in readings for item in each.items] == [None, 3, None, 4]


@pytest.mark.parametrize("batch_bytes", [50, 10**6])
def test_each_row_group_is_read_once(batch_bytes, monkeypatch):
    monkeypatch.setattr(sizes, "PARQUET_BYTES", batch_bytes)
    monkeypatch.setattr(sizes, "PARQUET_RECORD_ROWS", 3)
    records = [{"n": n, "*": {"list": [n, None]}} for n in range(20)]
    data = parquet(records, row_group_size=4)
    for split in (7, 100, 333, None):
        reading = read_file(data, NAME, split=split)
        assert (reading.items, reading.lines) == (records, list(range(1, 21)))
        assert reading.reruns == 0


def test_a_split_of_a_large_file_fetches_only_its_own_columns_and_groups(tmp_path):
    numbers = np.random.default_rng(0).random((2, 400_000))
    data = parquet({"a": numbers[0], "b": numbers[1]}, row_group_size=50_000)
    size, path = len(data), tmp_path / NAME
    path.write_bytes(data)
    remote = CountingFile(data)
    with path.open("rb") as local:
        for file in (remote, local):
            found = [
                batch.data["b"].to_numpy()
                for start, end in ((0, size // 2), (size // 2, size))
                for batch in open_reader(
                    file, NAME, size, start, end, columns={"b": float}
                ).frames()
            ]
            assert len(found) == 2
            assert np.array_equal(np.concatenate(found), numbers[1])
    assert remote.fetched < size * 0.6


@pytest.mark.parametrize(
    ("stored", "kind", "expected"),
    [
        (pl.Series([3], dtype=pl.Int8), float, 3.0),
        (pl.Series([0.5], dtype=pl.Float32), float, 0.5),
        ([Decimal("1.25")], float, 1.25),
        (pl.Series([2**64 - 1], dtype=pl.UInt64), int, 2**64 - 1),
        ([2.0], int, 2),
        (["7"], int, 7),
        ([7], str, "7"),
        (pl.Series(["x"], dtype=pl.Categorical), str, "x"),
        ([date(2026, 3, 4)], datetime, datetime(2026, 3, 4)),
        (
            pl.Series([datetime(2026, 3, 4, tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo"),
            datetime,
            datetime(2026, 3, 4),
        ),
        ([[1]], object, [1]),
    ],
)
def test_declared_types(stored, kind, expected):
    reading = read_file(parquet({"other": [0], "V": stored}), NAME, columns={"v": kind})
    assert repr(reading.items) == repr([{"v": expected}])


def test_a_value_that_would_lose_something_is_a_bad_record():
    data = parquet({"v": [1.0, 2.5, 3.0]}, row_group_size=1)
    error = read_file(data, NAME, split=50, columns={"v": int}).error
    assert (error.line, error.record) == (2, "{'v': 2.5}")
    reading = read_file(data, NAME, columns={"v": int}, lenient=True)
    assert (reading.items, reading.lines, len(reading.bad)) == ([{"v": 1}, {"v": 3}], [1, 3], 1)


def test_wrong_uses_say_what_is_wrong():
    data = parquet({"v": [1]})
    assert (
        "no column 'w'; the file has 'v'" in read_file(data, NAME, columns={"w": int}).error.message
    )
    assert "map_record" in read_file(data, NAME, "lines").error.message


def test_damaged_files():
    data = parquet({"v": range(100)})
    for damaged in (
        data[:-1],
        data[:3],
        b"a,b\n1,2\n" * 9,
        data[:-60] + b"\xff" * 52 + data[-8:],
        data[:4] + b"\xff" * 30 + data[34:],
    ):
        assert "not a valid Parquet file" in read_file(damaged, NAME).error.message


def test_compressed_outside_or_only_inside(monkeypatch):
    data = parquet({"v": [1]}, compression="gzip")
    assert read_file(data, "t.parquet.gzip").items == [{"v": 1}]
    assert read_file(gzip.compress(data), "t.parquet.gz").items == [{"v": 1}]
    monkeypatch.setattr(limits, "UNPACKED_PARQUET_BYTES", 100)
    assert "limit" in read_file(gzip.compress(data), "t.parquet.gz").error.message


def test_a_huge_row_group_in_a_small_file_comes_in_bounded_frames():
    data = parquet({"v": pl.repeat(1, 6_000_000, dtype=pl.Int8, eager=True)}, row_group_size=10**7)
    heights = [
        batch.data.height for batch in open_reader(io.BytesIO(data), NAME, len(data)).frames()
    ]
    assert sum(heights) == 6_000_000
    assert max(heights) <= sizes.PARQUET_BYTES // 16
