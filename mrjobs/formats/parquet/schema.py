"""A Parquet file as a Polars table, with INT96 timestamps in a unit that holds them."""

from collections.abc import Collection
from functools import partial
from typing import Any

import polars as pl

Schema = dict[str, pl.DataType]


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
