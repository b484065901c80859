"""Columns whose stored values stand for something else: Arrow's extension types, and UUIDs."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

_PERIOD = "pandas.period"
_BOOL8 = "arrow.bool8"

# A period is stored as a count of units since 1970. A multiple, as in 2M, counts the same units.
_FREQUENCY = re.compile(r"\d*([A-Za-z]+)(?:-([A-Z]{3}))?")
_OLDER_UNITS = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_MONTHS = {"Y": 12, "Q": 3, "M": 1}
_MICROSECONDS = {"h": 3600 * 10**6, "min": 60 * 10**6, "s": 10**6, "ms": 1000, "us": 1}
_MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_DAY_NAMES = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def meaning(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """The column's values in a plain type. Raises ValueError if they would pass for numbers."""
    if any(name in (_PERIOD, _BOOL8) for name in _extensions_inside(dtype)):
        raise ValueError("holds pandas periods or 8-bit booleans inside a nested value")
    if not isinstance(dtype, pl.BaseExtension):
        return column
    stored = column.ext.storage()
    if dtype.ext_name() == _PERIOD:
        return _period_start(stored, json.loads(dtype.ext_metadata() or "{}").get("freq", ""))
    return stored != 0 if dtype.ext_name() == _BOOL8 else stored


def uuid_text(column: pl.Expr) -> pl.Expr:
    digits = column.bin.encode("hex")
    return digits.str.replace(r"^(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")


def _extensions_inside(dtype: Any) -> Iterator[str]:
    for part in _parts(dtype):
        if isinstance(part, pl.BaseExtension):
            yield part.ext_name()
        yield from _extensions_inside(part)


def _parts(dtype: Any) -> list[Any]:
    if isinstance(dtype, pl.BaseExtension):
        return [dtype.ext_storage()]
    if isinstance(dtype, pl.Struct):
        return [field.dtype for field in dtype.fields]
    if isinstance(dtype, pl.Map):
        return [dtype.key, dtype.value]
    return [dtype.inner] if isinstance(dtype, pl.List | pl.Array) else []


def _period_start(count: pl.Expr, frequency: str) -> pl.Expr:
    """As pandas' `start_time`, but a date for periods of whole days."""
    match = _FREQUENCY.fullmatch(frequency)
    unit, end = (_OLDER_UNITS.get(match[1], match[1]), match[2]) if match else ("", None)
    if unit in _MONTHS:  # A financial year is numbered by the year in which it ends.
        months = count * _MONTHS[unit] + _MONTH_NAMES.index(end or "DEC") - 11
        return pl.date(1970 + months // 12, months % 12 + 1, 1)
    if unit == "W":  # Week 1 of those that end on Sunday began on 29 December 1969.
        return (count * 7 - 10 + _DAY_NAMES.index(end or "SUN")).cast(pl.Date)
    if unit == "D":
        return count.cast(pl.Date)
    if unit in _MICROSECONDS:
        return (count * _MICROSECONDS[unit]).cast(pl.Datetime("us"))
    if unit == "ns":
        return count.cast(pl.Datetime("ns"))
    raise ValueError(f"holds pandas periods of the frequency {frequency!r}")
