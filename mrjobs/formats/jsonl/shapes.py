"""The types of JSON values, as a frame's columns need them: one type for each place.

A shape is None (only nulls so far), a scalar's type, a list of one shape, or a dict of shapes.
"""

from functools import lru_cache
from typing import Any

import polars as pl

from mrjobs.formats.jsonl.decoding import INT64, struct_of
from mrjobs.formats.series import DTYPES

Shape = Any


def widen(shape: Shape, value: Any) -> Shape:
    """The shape that holds `value` too. If none does, the first stays and the value is at fault."""
    kind = type(value)
    if shape is kind or value is None:
        return shape
    if shape is None:
        shape = {} if kind is dict else [None] if kind is list else kind
    if kind is dict and isinstance(shape, dict):
        for key, item in value.items():
            shape[key] = widen(shape.get(key), item)
    elif kind is list and isinstance(shape, list):
        for item in value:
            shape[0] = widen(shape[0], item)
    return float if kind is float and shape is int else shape


def conform(value: Any, shape: Shape) -> Any:
    """The value with every key that its shape has. Raises TypeError or OverflowError if unfit."""
    kind = type(value)
    if value is None or (kind is shape and (kind is not int or -(2**63) <= value < 2**63)):
        return value
    if kind is int and shape is float:
        return float(value)
    if kind is list and isinstance(shape, list):
        return [conform(item, shape[0]) for item in value]
    if kind is dict and isinstance(shape, dict) and value.keys() <= shape.keys():
        return {key: conform(value.get(key), inner) for key, inner in shape.items()}
    raise TypeError


def count_keys(shape: Shape) -> int:
    if isinstance(shape, dict):
        return len(shape) + sum(map(count_keys, shape.values()))
    return count_keys(shape[0]) if isinstance(shape, list) else 0


def dtype_of(shape: Shape) -> pl.DataType:
    if isinstance(shape, dict):
        return pl.Struct({key: dtype_of(inner) for key, inner in shape.items()})
    if isinstance(shape, list):
        return pl.List(dtype_of(shape[0]))
    return pl.Null() if shape is None else DTYPES[shape]


@lru_cache(maxsize=1024)
def checked_type(dtype: pl.DataType) -> Any:
    """The type under which msgspec accepts what `conform` does, far sooner."""
    if isinstance(dtype, pl.Struct):
        fields = ((field.name, checked_type(field.dtype)) for field in dtype.fields)
        return struct_of(fields, closed=True) | None
    if isinstance(dtype, pl.List):
        return list[checked_type(dtype.inner)] | None  # type: ignore[misc]
    if dtype == pl.Null:
        return None
    return (INT64 if dtype == pl.Int64 else dtype.to_python()) | None
