"""What a cell means in a typed column, by Python's parsers and by Polars'."""

import math
from datetime import date, datetime

import pytest

from tests.formats.splits import at_every_split, read_file

pytestmark = pytest.mark.usefixtures("either_parser")


def read_column(kind, cells, separator="\t", form="frames", **options):
    data = "".join(f"k{separator}{cell}\n" for cell in ["v", *cells]).encode()
    reading = read_file(data, form=form, columns={"v": kind}, **options)
    by_row = read_file(data, form="records", columns={"v": kind}, split=9, **options)
    assert by_row.outcome() == reading.outcome()
    return reading


def values(*arguments, **options):
    reading = read_column(*arguments, **options)
    assert reading.error is None
    return [item["v"] for item in reading.items]


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        (
            float,
            ["1.5", " 2 ", "1e3", "-inf", "", "NA", "null"],
            [1.5, 2, 1e3, -math.inf, *[None] * 3],
        ),
        (float, ["1.234", "5.678"], [1.234, 5.678]),
        (
            float,
            ["1,234", "1,5", "1.234", "1.234,5", "\u22121 000,5"],
            [1.234, 1.5, 1234, 1234.5, -1000.5],
        ),
        (float, ["1,234", "1,234.5", "1'000"], [1234, 1234.5, 1000]),
        (int, ["007", "+1", "2.0", "1e3", "NaN", "1,234,567"], [7, 1, 2, 1000, None, 1234567]),
        (int, [str(2**53 + 1) + ".0", str(-(2**64)), "1"], [2**53 + 1, -(2**64), 1]),
        (bool, ["TRUE", "no", "1", ""], [True, False, True, None]),
        (str, ["NA", " x ", ""], ["NA", " x ", ""]),
    ],
)
def test_spellings(kind, cells, expected):
    assert values(kind, cells) == expected


@pytest.mark.parametrize(
    "cell",
    ["2026-03-14", "20260314", "2026/3/14", "14/03/2026", "3/14/2026", "14.3.2026", "14-Mar-2026",
     "March 14th, 2026", "Sat, 14 Mar 2026", "2026-03-14 00:00:00"],
)  # fmt: skip
def test_date_spellings(cell):
    assert values(date, [cell]) == [date(2026, 3, 14)]


def test_times_with_a_zone_become_utc():
    cells = [
        "2026-03-14 15:09:26",
        "2026-03-14T15:09:26Z",
        "2026-03-14T17:09:26+02:00",
        "2026-03-14 15:09:26 UTC",
        "3/14/2026 3:09:26 PM",
        "14 Mar 2026, 15:09:26",
    ]
    assert values(datetime, cells) == [datetime(2026, 3, 14, 15, 9, 26)] * len(cells)
    assert values(datetime, ["2026-03-14T00:00:00.1234567Z"]) == [
        datetime(2026, 3, 14, 0, 0, 0, 123456)
    ]


def test_the_top_of_the_file_settles_the_date_order():
    assert values(date, ["03/04/2026", "13/04/2026"])[0] == date(2026, 4, 3)
    assert values(date, ["03/04/2026", "04/13/2026"])[0] == date(2026, 3, 4)
    error = read_column(date, ["13/04/2026", "04/13/2026"]).error
    assert error.line == 3
    assert "day first" in error.message


@pytest.mark.parametrize(
    ("kind", "separator", "cell", "option", "expected"),
    [
        (date, ",", "03/04/2026", {"date_format": "%d/%m/%Y"}, date(2026, 4, 3)),
        (
            datetime,
            ",",
            "03/04/2026 10:30",
            {"date_format": "%m/%d/%Y %H:%M"},
            datetime(2026, 3, 4, 10, 30),
        ),
        (float, ",", '"1,234"', {"decimal": "."}, 1234),
        (float, ";", "1,234", {"decimal": ","}, 1.234),
        (float, ";", "1.234", {"decimal": "."}, 1.234),
        (int, ";", "1.234", {"decimal": ","}, 1234),
    ],
)
def test_an_ambiguous_value_names_the_option_that_settles_it(
    kind, separator, cell, option, expected
):
    error = read_column(kind, [cell], separator, lenient=True).error
    assert error.line == 2
    assert f"--read {next(iter(option))}=" in error.message
    assert values(kind, [cell], separator, **option) == [expected]


def test_evidence_far_down_the_file_counts_at_no_split_size():
    data = b"k;v\n" + b"k;1\n" * 2000 + b"k;1,5\nk;1,234\n"
    for split in (None, 4000, len(data) - 14):
        assert read_file(data, form="frames", split=split, columns={"v": float}).error.line == 2003


def test_evidence_at_the_top_counts_at_every_split_size():
    reading = at_every_split("k;v\nk;1,5\nk;1.234\n", form="frames", columns={"v": float})
    assert reading.items == [{"v": 1.5}, {"v": 1234.0}]


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        *[(float, cell) for cell in ("1_000", "\uff11", "$5", "1,2,3", ".", "1 2")],
        *[(int, cell) for cell in ("1.5", "1_0", "inf", "1e999999999999999999999", "9" * 39)],
        *[(date, cell) for cell in ("2026-02-30", "26-01-02", "46095", "2026-03-14 10:00")],
        (datetime, "1700010112345"),
        (datetime, "2026-01-01 23:59:60"),
        (datetime, "0000-01-01 00:00:00"),
        (bool, "2"),
    ],
)
def test_a_bad_cell_is_named_with_its_column(kind, cell):
    error = read_column(kind, ["", cell]).error
    assert error.line == 3
    assert error.message.startswith(f"column 'v': {cell!r}")


def test_named_na_spellings_replace_the_usual_and_apply_to_text():
    na = ("-999", "?")
    assert values(float, ["-999", " -999", "?", "-999.5"], na=na) == [None, None, None, -999.5]
    assert values(str, ["?", "NA"], na=na) == [None, "NA"]
    assert read_column(int, ["NA"], na=na).error.line == 2


def test_one_file_cannot_use_both_decimal_marks():
    assert "--read decimal=," in read_column(float, ["1.5", "2,5"]).error.message
    assert "--read decimal=." in read_column(float, ["1,5", "2.5"]).error.message
