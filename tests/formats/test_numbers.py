"""`SplitReader.numbers`, which matrices are read with."""

import io
import math

import pytest

from mrjobs.formats.reader import UNTIL_END
from tests.formats.splits import error_of, items, open_reader, read_file

pytestmark = pytest.mark.usefixtures("either_parser")


def matrix(data, **options):
    return [list(row.values()) for row in items(data, "m", "numbers", **options)]


def test_empty_cells_differ_from_na_and_an_empty_row_is_kept():
    assert repr(matrix(",\n1,NA\n\n,2\n")) == repr([[None, None], [1.0, math.nan], [None, 2.0]])


def test_na_may_be_null_too():
    reader = open_reader(io.BytesIO(b"1,NA\n"), "m", 5)
    assert next(reader.numbers(na_is_nan=False)).data.rows() == [(1.0, None)]


@pytest.mark.parametrize(
    ("data", "options", "header", "rows"),
    [
        ("a,b\n1,2\n", {}, ("a", "b"), [[1, 2]]),
        ("a,a\n1,2\n", {}, ("a", "a"), [[1, 2]]),
        ("1,2\n3,4\n", {}, None, [[1, 2], [3, 4]]),
        ("1,2\n3,4\n", {"header": True}, ("1", "2"), [[3, 4]]),
        ("1,5;2,5\n", {}, None, [[1.5, 2.5]]),
        ("1,5\n2,5\n", {"decimal": ","}, None, [[1.5], [2.5]]),
        ("\t\n1\t2\n", {}, None, [[None, None], [1, 2]]),
        ("1 2\n", {"separator": " "}, None, [[1, 2]]),
        ("\n", {}, None, []),
    ],
)
def test_headers_and_separators(data, options, header, rows):
    reader = open_reader(io.BytesIO(data.encode()), "m", len(data), **options)
    assert (reader.header(), reader.width()) == (header, len(rows[0]) if rows else 0)
    assert matrix(data, **options) == rows


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [("1,2\n3\n", 2, "1 cell"), ("1,2\n3,4,\n", 2, "3 cells"), ("1,x\n", 1, "'column_2': 'x'")],
)
def test_faults(data, line, cause):
    error = error_of(data, "m", "numbers")
    assert error.line == line
    assert cause in error.message


def test_a_stream_that_cannot_seek_and_gives_a_little_at_a_time():
    class Pipe:
        def __init__(self, data):
            self.data = io.BytesIO(data)

        def read(self, size):
            return self.data.read(min(size, 3))

    reader = open_reader(Pipe(b"\xef\xbb\xbfa,b\n1,2\n3,4"), "-", UNTIL_END)
    assert [row for batch in reader.numbers() for row in batch.data.rows()] == [(1, 2), (3, 4)]


def test_numbers_between_spaces_are_not_a_header():
    assert "separator=' '" in read_file(b"1.5 2\n", form="numbers").error.message
    rows = read_file(b"1.5 2\n", form="numbers", separator=" ").items
    assert rows == [{"column_1": 1.5, "column_2": 2.0}]
