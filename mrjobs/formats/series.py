"""Polars columns from text and from Python values, agreeing with `cells.Column.parse`."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

import polars as pl

from mrjobs.formats.cells import Column
from mrjobs.formats.source import LineSource

DTYPES: dict[type, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    date: pl.Date(),
    datetime: pl.Datetime("us"),
}

REFUSALS = (pl.exceptions.PolarsError, ValueError, OSError)
"""How Polars, and the conversions here, turn input down."""

# Polars takes input that begins with one of these for gzip, zlib, zstd or a byte-order mark.
_MAGIC_STARTS = b"\x1fx(\xef"
_ISO_DATETIME = (
    r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,9})?Z?$"
)
_SHARED_DIRECTIVES = frozenset("YmdHMSbB")


def shielded(data: bytes, empty_row: bytes = b"\n") -> tuple[bytes, int]:
    """The data, safe to give to Polars, and how many rows were put in front to make it so."""
    return (empty_row + data, 1) if data[0] in _MAGIC_STARTS else (data, 0)


def line_frame(lines: list[str]) -> pl.DataFrame:
    return pl.Series("line", lines, pl.String).to_frame()


def split_line_frame(source: LineSource, data: bytes) -> pl.DataFrame | None:
    """The lines in `data`, or None if some do not decode."""
    try:
        data, added = shielded(source.as_utf8(data))
        return pl.read_lines(data, name="line").slice(added)
    except REFUSALS:
        return None


def from_values(name: str, values: Sequence[Any], kind: type) -> pl.Series:
    try:
        return pl.Series(name, values, DTYPES[kind])
    except (TypeError, OverflowError):
        if kind is not int:
            raise
        return pl.Series(name, values, pl.Int128)


def from_text(text: pl.Series, column: Column) -> tuple[pl.Series, list[str]]:
    """Convert a column, and give the distinct cells that only `Column.parse` could read.

    Raises ValueError for a bad cell, without saying where it is.
    """
    if column.kind is str:
        return (text.set(text.is_in(list(column.na)), None) if column.na else text), []
    values = _convert_usual(text, column)
    if not values.has_nulls():
        return values, []
    unusual = text.filter(values.is_null()).drop_nulls().unique()
    cells = unusual.to_list()
    parsed = from_values("", [column.parse(cell) for cell in cells], column.kind)
    if parsed.null_count() < len(parsed):
        rest = text.replace_strict(unusual, parsed, default=None, return_dtype=parsed.dtype)
        values = values.cast(parsed.dtype).zip_with(values.is_not_null(), rest)
    return values, cells


def _convert_usual(text: pl.Series, column: Column) -> pl.Series:
    """The cells that Polars is known to read as `Column.parse` does, and null for the others."""
    dtype = DTYPES[column.kind]
    if column.kind in (int, float):
        values = _numbers(text, column).cast(dtype, strict=False)
    elif column.kind is datetime:
        values = _datetimes(text, column.dates.format)
    else:  # Dates and truth values have few distinct spellings.
        return text.clear(len(text)).cast(dtype)
    return values if column.is_plain_number else values.set(text.is_in(list(column.na)), None)


def _numbers(text: pl.Series, column: Column) -> pl.Series:
    if column.numbers.is_plain or column.kind is int:
        return text
    text = text.set(text.str.contains(".", literal=True), None)
    return text.str.replace(",", ".", literal=True) if column.numbers.mark == "," else text


def _datetimes(text: pl.Series, spelling: str | None) -> pl.Series:
    if spelling is None:
        # One spelling of ISO 8601 at a time, that of the first cell.
        first = text.filter(text != "").head(1).to_list() or [""]
        between, zone = "T" if "T" in first[0] else " ", "Z" if first[0].endswith("Z") else ""
        iso = f"%Y-%m-%d{between}%H:%M:%S{'%.f' if '.' in first[0] else ''}{zone}"
        values = text.str.to_datetime(iso, time_unit="us", strict=False, cache=False)
        return values.set(~text.str.contains(_ISO_DATETIME), None)
    directives = {part[:1] for part in spelling.split("%")[1:]}
    if not (
        set("Ymd") <= directives <= _SHARED_DIRECTIVES
        and ("H" in directives) == ("M" in directives)
    ):
        return text.clear(len(text)).cast(DTYPES[datetime])
    values = text.str.to_datetime(spelling, time_unit="us", strict=False)
    # Polars is laxer than Python, so trust it only where the value spells the cell again.
    trusted = (values.dt.strftime(spelling) == text) & values.dt.year().is_between(1, 9999)
    return values.set(~trusted, None)
