"""Stored columns as the types that a script declares."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import polars as pl

from mrjobs.formats.cells import Column
from mrjobs.formats.faults import Faults
from mrjobs.formats.series import DTYPES, REFUSALS, from_text, from_values
from mrjobs.formats.values import coerce

_BEYOND_PYTHON = (ValueError, OverflowError, pl.exceptions.PanicException)


def convert(
    frame: pl.DataFrame, lines: Sequence[int], columns: list[Column], faults: Faults
) -> tuple[pl.DataFrame, Sequence[int]]:
    """The frame and its rows' numbers, without the rows whose faults have been noted."""
    bad: set[int] = set()

    def coerce_each(series: pl.Series, column: Column) -> Iterator[Any]:
        for index, value in enumerate(python_values(series, column.name, faults)):
            try:
                yield coerce(value, column)
            except ValueError as error:
                faults.add(error, lines[index], row_text(frame, index))
                bad.add(index)
                yield None

    found = []
    for series, column in zip(frame, columns, strict=True):
        converted = _cast(series, column)
        if converted is None:
            converted = from_values("", list(coerce_each(series, column)), column.kind)
        found.append(converted.alias(column.name))
    if not bad:
        return pl.DataFrame(found), lines
    good = [index for index in range(frame.height) if index not in bad]
    return pl.DataFrame(found)[good], [lines[index] for index in good]


def python_values(series: pl.Series, name: str, faults: Faults) -> list[Any]:
    try:
        return series.to_list()
    except _BEYOND_PYTHON as error:
        raise faults.error(
            f"column {name!r} has a value that Python cannot hold, such as a date outside the "
            f"years 1 to 9999 ({error}); leave it out of `columns`, or filter it in map_batch"
        ) from None


def row_text(frame: pl.DataFrame, index: int) -> str:
    try:
        return repr(frame.row(index, named=True))
    except _BEYOND_PYTHON:
        return ""


def _cast(series: pl.Series, column: Column) -> pl.Series | None:
    """The column in its declared type, where Polars agrees with `coerce`; otherwise None."""
    kind, dtype = column.kind, series.dtype
    try:
        if kind is object:
            return series
        if dtype in (pl.String, pl.Categorical, pl.Enum) or (kind is str and dtype == pl.Binary):
            return from_text(series.cast(pl.String), column)[0]
        if kind is datetime and isinstance(dtype, pl.Datetime):
            utc = series.dt.convert_time_zone("UTC") if dtype.time_zone else series
            return utc.dt.replace_time_zone(None).dt.cast_time_unit("us")
        if (
            dtype in (DTYPES[kind], pl.Null)
            or (kind is float and dtype.is_numeric())
            or (kind in (int, str) and dtype.is_integer())
        ):
            return series.cast(DTYPES[kind])
    except REFUSALS:
        pass
    return None
