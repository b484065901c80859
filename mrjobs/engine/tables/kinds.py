"""The one column type that holds all of a result's keys, or values, without changing any."""

from collections.abc import Collection
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import reduce
from itertools import chain, compress, repeat
from operator import is_, itemgetter
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct

from mrjobs.engine import columns, keys

_MOST_FIELDS = 1000  # Dicts with more names than this are data, not rows.
_DECIMAL_DIGITS = 38


class Kind(Struct, frozen=True, omit_defaults=True):
    name: str
    items: tuple["Kind", ...] = ()  # Of a tuple.
    fields: dict[str, "Kind"] = {}  # Of a dict.
    places: dict[str, int] = {}  # The latest position that each field had in any dict.
    unsorted: bool = False  # Whether any dict's names were out of order.
    inner: "Kind | None" = None  # Of a list, set or array.
    digits: int = 0  # Of a decimal, before its point.
    scale: int = 0  # And after it.


NULL = Kind("null")
INT = Kind("int")  # Small enough to share a column with floats.
INT64 = Kind("int64")
FLOAT = Kind("float")
TEXT = Kind("text")
MIXED = Kind("mixed")  # Shown as text.

_DTYPES: dict[str, columns.DType] = {
    "null": pl.Null,
    "bool": pl.Boolean,
    "int": pl.Int64,
    "int64": pl.Int64,
    "float": pl.Float64,
    "text": pl.String,
    "mixed": pl.String,
    "bytes": pl.Binary,
    "date": pl.Date,
    "datetime": pl.Datetime("us"),
    "instant": pl.Datetime("us", "UTC"),
    "duration": pl.Duration("us"),
}
_BY_TYPE = {
    type(None): NULL,
    bool: Kind("bool"),
    float: FLOAT,
    bytes: Kind("bytes"),
    date: Kind("date"),
}
_AS_DECIMALS = {"int": 16, "int64": 19}


def dtype(kind: Kind) -> columns.DType:
    if kind.name == "decimal":
        return pl.Decimal(_DECIMAL_DIGITS, kind.scale)
    if (inner := element(kind)) is not None:
        return pl.List(dtype(inner))
    if kind.name in ("tuple", "dict"):
        return pl.Struct(
            {name: dtype(part) for name, part in members(kind).items()} or {"": pl.Null}
        )
    return _DTYPES[kind.name]


def element(kind: Kind) -> Kind | None:
    """The kind of each element, if the column is one of lists. Tuples of like items are."""
    if kind.name != "tuple":
        return kind.inner
    present = {dtype(item) for item in kind.items} - {pl.Null}
    return reduce(join, kind.items, NULL) if len(present) <= 1 else None


def members(kind: Kind) -> dict[str, Kind]:
    return kind.fields or {f"field_{n}": item for n, item in enumerate(kind.items)}


def join(one: Kind, other: Kind) -> Kind:
    if one == other or other == NULL:
        return one
    if one == NULL:
        return other
    names = {one.name, other.name}
    if names == {"int", "int64"}:
        return INT64
    if names == {"int", "float"}:
        return FLOAT
    if "decimal" in names and names <= {"decimal", *_AS_DECIMALS}:
        digits = max(_AS_DECIMALS.get(kind.name, kind.digits) for kind in (one, other))
        return _decimal(digits, max(one.scale, other.scale))
    if names == {"dict"}:
        return _join_dicts(one, other)
    if names == {"tuple"} and len(one.items) == len(other.items):
        return Kind("tuple", tuple(map(join, one.items, other.items)))
    if names <= {"tuple", "list"}:
        inners = [*one.items, *other.items, one.inner or NULL, other.inner or NULL]
        return Kind("list", inner=reduce(join, inners))
    return MIXED


def of_column(column: pl.Series) -> Kind:
    """The kind of a column of `mrjobs.engine.columns`."""
    held = column.dtype
    if column.null_count() == len(column):
        return NULL
    if held == pl.Int64:
        return _integers(column.min(), column.max())
    if columns.is_tuple(held):
        return Kind("tuple", tuple(map(of_column, columns.fields(column).values())))
    if columns.is_record(held):
        fields = {name: of_column(part) for name, part in columns.fields(column).items()}
        return _dict(fields, [tuple(fields)])
    if isinstance(held, pl.List):
        return Kind("list", inner=of_column(column.explode()))
    if isinstance(held, pl.Datetime):
        return Kind("instant" if held.time_zone else "datetime")
    for name, plain in _DTYPES.items():
        if held == plain:
            return Kind(name)
    return of_values(columns.to_python(column))


def of_values(values: list[Any]) -> Kind:
    types = list(map(type, values))
    distinct = dict.fromkeys(types)
    kind = NULL
    for each in distinct:
        alike = (
            values if len(distinct) == 1 else list(compress(values, map(is_, types, repeat(each))))
        )
        kind = join(kind, _BY_TYPE.get(each) or _of_alike(alike, each))
    return kind


def _of_alike(values: list[Any], each: type) -> Kind:
    if each is str:
        return TEXT if columns.from_python(values, {str}).dtype == pl.String else MIXED
    if each is int:
        return _integers(min(values), max(values))
    if each is datetime:
        zoned = {value.utcoffset() is not None for value in values}
        return MIXED if len(zoned) > 1 else Kind("instant" if True in zoned else "datetime")
    if each is timedelta:
        return Kind("duration") if max(map(abs, values)).days < 100_000_000 else MIXED
    if each is Decimal:
        return _of_decimals(values)
    if each is np.ndarray:
        return _of_arrays(values)
    if issubclass(each, dict):
        return _of_dicts(values)
    if each is tuple and len(set(map(len, values))) == 1:
        positions = range(len(values[0]))
        return Kind("tuple", tuple(of_values(list(map(itemgetter(n), values))) for n in positions))
    if each in (tuple, list, set, frozenset):
        return Kind("list", inner=of_values(list(chain.from_iterable(values))))
    return MIXED


def _integers(least: Any, most: Any) -> Kind:
    if least >= -(2**53) and most <= 2**53:
        return INT
    if least >= -keys.SIGN and most < keys.SIGN:
        return INT64
    return _decimal(Decimal(max(-least, most)).adjusted() + 1, 0)


def _of_decimals(values: list[Decimal]) -> Kind:
    if not all(value.is_finite() for value in values):
        return MIXED
    scale = max(0, *(-int(value.as_tuple().exponent) for value in values))
    return _decimal(max(0, *(value.adjusted() + 1 for value in values)), scale)


def _decimal(digits: int, scale: int) -> Kind:
    fits = digits + scale <= _DECIMAL_DIGITS
    return Kind("decimal", digits=digits, scale=scale) if fits else MIXED


def _of_arrays(arrays: list[np.ndarray]) -> Kind:
    if all(array.ndim == 1 and array.dtype.kind == "f" for array in arrays):
        return Kind("list", inner=FLOAT)
    return of_values([array.tolist() for array in arrays])


def _of_dicts(dicts: list[dict[Any, Any]]) -> Kind:
    labels = dict.fromkeys(chain.from_iterable(dicts))
    if len(labels) > _MOST_FIELDS or not {str, int, bool, float, date}.issuperset(
        map(type, labels)
    ):
        return MIXED
    if any(type(label) is not str for label in labels):
        named = [named_fields(each) for each in dicts]
        clash = any(len(new) < len(old) for new, old in zip(named, dicts, strict=True))
        return MIXED if clash else _of_dicts(named)
    by_name: dict[str, list[Any]] = {label: [] for label in labels}
    for name, value in chain.from_iterable(map(dict.items, dicts)):
        by_name[name].append(value)
    if columns.from_python(list(labels), {str}).dtype not in (pl.String, pl.Null):
        return MIXED  # A name with a lone surrogate.
    return _dict(
        {name: of_values(values) for name, values in by_name.items()}, set(map(tuple, dicts))
    )


def named_fields(value: dict[Any, Any]) -> dict[str, Any]:
    """A dict with its keys as column names."""
    if {str}.issuperset(map(type, value)):
        return value
    return {str(label): item for label, item in value.items()}


def _dict(fields: dict[str, Kind], orders: Collection[tuple[str, ...]]) -> Kind:
    places: dict[str, int] = {}
    for place, name in chain.from_iterable(map(enumerate, orders)):
        places[name] = max(place, places.get(name, 0))
    return _arranged(fields, places, any(list(names) != sorted(names) for names in orders))


def _join_dicts(one: Kind, other: Kind) -> Kind:
    names = one.fields | other.fields
    return _arranged(
        {name: join(one.fields.get(name, NULL), other.fields.get(name, NULL)) for name in names},
        {name: max(one.places.get(name, 0), other.places.get(name, 0)) for name in names},
        one.unsorted or other.unsorted,
    )


def _arranged(fields: dict[str, Kind], places: dict[str, int], unsorted: bool) -> Kind:
    """Fields in an order that does not depend on which task saw which dict."""
    if len(fields) > _MOST_FIELDS:
        return MIXED
    names = sorted(fields, key=lambda name: (places[name] if unsorted else 0, name))
    return Kind(
        "dict",
        fields={name: fields[name] for name in names},
        places={name: places[name] for name in names},
        unsorted=unsorted,
    )
