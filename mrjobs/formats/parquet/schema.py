"""A Parquet file's columns: their types, and those that its folders' names hold."""

from collections.abc import Collection
from functools import partial
from typing import Any
from urllib.parse import unquote

import polars as pl

Schema = dict[str, pl.DataType]

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def scan(source: Any, schema: Schema, int96: Collection[str]) -> pl.LazyFrame:
    """The file's table, with the columns that hold INT96 timestamps in microseconds.

    Left to itself, Polars reads nanoseconds, and gives 2262-04-11 for any day they cannot reach.
    It heeds the unit inside a map only if the map is read as a list of entries.
    """
    if not int96:
        return pl.scan_parquet(source)
    stored = {name: _in_microseconds(schema[name], keep_maps=False) for name in int96}
    wanted = {name: _in_microseconds(schema[name], keep_maps=True) for name in int96}
    return pl.scan_parquet(source, schema=schema | stored).cast(pl.Schema(wanted))


def _in_microseconds(dtype: Any, *, keep_maps: bool) -> Any:
    inner = partial(_in_microseconds, keep_maps=keep_maps)
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime("us", dtype.time_zone) if dtype.time_unit == "ns" else dtype
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: inner(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.List):
        return pl.List(inner(dtype.inner))
    if isinstance(dtype, pl.Map):
        key, value = inner(dtype.key), inner(dtype.value)
        return pl.Map(key, value) if keep_maps else pl.List(pl.Struct({"key": key, "value": value}))
    return dtype


def folder_values(path: str) -> dict[str, str | None]:
    """The columns that Spark, Hive and Arrow leave out of a file under `year=2026/`."""
    named = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(name): None if value == _HIVE_NULL else unquote(value)
        for name, equals, value in named
        if equals
    }
