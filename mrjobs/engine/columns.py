"""Python values as Polars columns, and back, with every type intact.

A column's dtype says what Python type it holds. Tuples and dicts of one shape are structs, a column
to each item. Anything else, and any mixture (`1` beside `1.0` or `True`), is packed: one
`packing.pack` a row. Nothing is ever coerced to fit a column.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import chain, repeat
from operator import attrgetter, countOf, itemgetter
from typing import Any, cast

import numpy as np
import polars as pl
from polars.datatypes import DataTypeClass

from mrjobs.engine import packing
from mrjobs.errors import UsageError

DType = pl.DataType | DataTypeClass

# Struct fields whose names start with this are ours. A dict with such a key is packed.
_MARK = "\x01"

_NONE = type(None)
_EPOCH = date(1970, 1, 1)
_DAYS = range((date.min - _EPOCH).days, (date.max - _EPOCH).days + 1)
_TICKS_A_DAY = {"day": 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_AT_ONCE = 2048
_MANY = 200  # Fewer values are unpacked sooner one at a time.
_WIDEST = 256  # A tuple or dict with more items is cheaper to pack.
_DTYPES: dict[type, DType] = {
    str: pl.String,
    int: pl.Int64,
    float: pl.Float64,
    bool: pl.Boolean,
    bytes: pl.Binary,
    date: pl.Date,
    datetime: pl.Datetime("us"),
}


def from_python(values: list[Any], types: set[type] | None = None) -> pl.Series:
    """A column of `values`. `types`, if known, holds at least the type of every value."""
    types = set(map(type, values)) if types is None else types
    column = _typed(values, types)
    return _packed(values, types) if column is None else column


def to_python(column: pl.Series) -> list[Any]:
    return list(each(column)) if isinstance(column.dtype, pl.Struct) else column.to_list()


def each(column: pl.Series) -> Iterator[Any]:
    """The values, made shortly before they are wanted, so that they stay in the CPU's cache."""
    if not isinstance(column.dtype, pl.Struct):
        starts = range(0, len(column), _AT_ONCE)
        return chain.from_iterable(column.slice(start, _AT_ONCE).to_list() for start in starts)
    parts = fields(column)
    if _MARK in parts:
        if len(column) >= _MANY and (arrays := stacked_arrays(column)) is not None:
            return iter(arrays)
        data = parts[_MARK].fill_null(b"\xc0") if parts[_MARK].has_nulls() else parts[_MARK]
        return map(packing.unpack, each(data))
    rows: Iterator[Any] = zip(*map(each, parts.values()), strict=True)
    if not is_tuple(column.dtype):
        rows = map(dict, map(zip, repeat(list(parts)), rows))
    if not column.has_nulls():
        return rows
    return (row if kept else None for row, kept in zip(rows, column.is_not_null(), strict=True))


def from_polars(column: pl.Series) -> pl.Series:
    """A user's column, in the dtype that its Python values would have been given."""
    dtype = column.dtype
    if dtype in (pl.String, pl.Int64, pl.Float64):
        return column
    if isinstance(dtype, pl.Struct) and are_names([field.name for field in dtype.fields]):
        parts = {name: from_polars(part) for name, part in fields(column).items()}
        return _null_like(record(parts), column)
    if dtype.is_integer():
        narrow = column.cast(pl.Int64, strict=False)
        if narrow.null_count() == column.null_count():
            return narrow
    elif (widest := _widest(dtype)) is not None:
        _check_days(column)
        return column.cast(widest)
    return from_python(column.to_list())


def _check_days(column: pl.Series) -> None:
    """Polars holds days that Python cannot, such as a database's `infinity`."""
    if isinstance(column.dtype, pl.List | pl.Array):
        if column.dtype.inner.is_temporal() or column.dtype.inner.is_nested():
            _check_days(column.explode())
    elif column.dtype in (pl.Date, pl.Datetime):
        unit = column.dtype.time_unit if isinstance(column.dtype, pl.Datetime) else "day"
        ticks = column.to_physical()
        for tick in filter(None, (ticks.min(), ticks.max())):
            if cast(int, tick) // _TICKS_A_DAY[unit] not in _DAYS:
                raise packing.Unsupported(
                    "a date must be within the years 1 to 9999; filter the frame before emitting it"
                )


def record(parts: Mapping[str, pl.Series]) -> pl.Series:
    """A column of dicts."""
    return pl.DataFrame(dict(parts)).to_struct()


def tuples(items: Sequence[pl.Series]) -> pl.Series:
    """A column of tuples."""
    return record({f"{_MARK}{position}": item for position, item in enumerate(items)})


def of_packed(packed: pl.Series) -> pl.Series:
    """A column of values that are given as `packing.pack` makes them."""
    return record({_MARK: packed})


def stacked_arrays(column: pl.Series) -> np.ndarray | None:
    """A column of small arrays of one dtype and shape, as vectors usually are, as one array."""
    if not is_packed(column.dtype) or not len(column):
        return None
    packed = fields(column)[_MARK]
    first = None if packed.has_nulls() else packing.unpack(packed[0])
    if not packing.is_small_array(first) or not first.ndim or not first.nbytes:
        return None
    head, width = packing.array_head(first.dtype, first.shape), len(packed[0])
    if not (packed.bin.starts_with(head).all() and (packed.bin.size() == width).all()):
        return None
    rows = packed.cast(pl.List(pl.UInt8)).explode().to_numpy().reshape(len(packed), width)
    return rows[:, len(head) :].copy().view(first.dtype).reshape(len(packed), *first.shape)


def lists(elements: pl.Series, lengths: np.ndarray) -> pl.Series:
    """A column of lists, from all their elements end to end."""
    owners = pl.Series(np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)).set_sorted()
    rows = pl.DataFrame({"owner": owners, "element": elements}).lazy()
    groups = rows.group_by("owner", maintain_order=True).agg("element")
    filled = groups.collect(engine="in-memory").get_column("element")
    if len(filled) == len(lengths):
        return filled
    # An empty list makes no group, so one is put first for those rows to take.
    with_empty = pl.concat([elements.clear().implode(), filled], rechunk=True)
    return with_empty.gather(np.where(lengths > 0, np.cumsum(lengths > 0), 0))


def nulls(length: int) -> pl.Series:
    return pl.Series([None]).new_from_index(0, length)


def numpy(column: pl.Series) -> np.ndarray:
    """Numbers as an array, with 0 for None."""
    return (column.fill_null(0) if column.has_nulls() else column).to_numpy()


def fields(column: pl.Series) -> dict[str, pl.Series]:
    return {part.name: part for part in column.struct.unnest().get_columns()}


def python_type(dtype: DType) -> type | None:
    """The type of a column's values, if it is one of plain scalars."""
    return next((kind for kind, held in _DTYPES.items() if dtype == held), None)


def is_packed(dtype: DType) -> bool:
    return isinstance(dtype, pl.Struct) and dtype.fields[0].name == _MARK


def is_tuple(dtype: DType) -> bool:
    return isinstance(dtype, pl.Struct) and dtype.fields[0].name == f"{_MARK}0"


def is_record(dtype: DType) -> bool:
    return isinstance(dtype, pl.Struct) and not dtype.fields[0].name.startswith(_MARK)


def tuple_items(column: pl.Series) -> list[pl.Series] | None:
    """A column to each position, or None if no value is a tuple. Short rows end in nulls."""
    if is_tuple(column.dtype):
        return list(fields(column).values())
    if not is_packed(column.dtype):
        return None
    values = to_python(column)
    if tuple not in set(map(type, values)):
        return None
    rows = [value if type(value) is tuple else (value,) for value in values]
    return [
        from_python([row[position] if position < len(row) else None for row in rows])
        for position in range(max(map(len, rows)))
    ]


def floats(column: pl.Series, user: str) -> pl.Series:
    """Numbers as Float64, with None as null. `user` is who needs them, for the error."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    values = to_python(column)
    for value in values:
        if type(value) not in (int, float, bool, Decimal, _NONE):
            raise wrong_type(user, "numbers", value)
    return pl.Series(
        [None if value is None else float(value) for value in values], dtype=pl.Float64
    )


def wrong_type(user: str, needs: str, value: object) -> UsageError:
    message = f"{user} needs {needs}, but got the {type(value).__name__} {value!r:.80}"
    if isinstance(value, str):
        message += '. A CSV column is text unless declared, as in columns = {"amount": float}'
    elif isinstance(value, dict | tuple):
        message += '. Pick one field with .of("name") or .of(position)'
    return UsageError(message)


def concat(parts: Sequence[pl.Series]) -> pl.Series:
    """Columns end to end, packed only where their types differ."""
    if len(parts) == 1:
        return parts[0]
    dtypes = [part.dtype for part in parts]
    if countOf(dtypes, dtypes[0]) == len(dtypes):
        return pl.concat(parts, rechunk=True)
    present = [dtype for dtype in dtypes if dtype != pl.Null]
    if countOf(present, present[0]) == len(present):
        return pl.concat([part.cast(present[0]) for part in parts], rechunk=True)
    if _same_fields(dtypes) and not any(part.has_nulls() for part in parts):
        split = [fields(part) for part in parts]
        return record({name: concat([part[name] for part in split]) for name in split[0]})
    return pl.concat([_as_packed(part) for part in parts], rechunk=True)


def size(data: pl.Series | pl.DataFrame) -> int:
    """Bytes in memory, roughly. Polars counts only the text of strings, so some is added."""
    width = data.width if isinstance(data, pl.DataFrame) else 1
    return int(data.estimated_size()) + 8 * width * len(data)


def _typed(values: list[Any], types: set[type]) -> pl.Series | None:
    present = types - {_NONE}
    if not present or not values:
        return nulls(len(values))
    if len(present) > 1:
        return None
    (kind,) = present
    if kind in _DTYPES:
        return _scalars(values, kind)
    if _NONE in types:
        return None
    if kind is tuple:
        width = len(values[0])
        if 0 < width <= _WIDEST and countOf(map(len, values), width) == len(values):
            return tuples([_item(values, position) for position in range(width)])
    if kind is dict:
        names = list(values[0])
        if are_names(names) and countOf(map(list, values), names) == len(values):
            return record({name: _item(values, name) for name in names})
    return None


def _item(values: list[Any], which: int | str) -> pl.Series:
    return from_python(list(map(itemgetter(which), values)))


def _scalars(values: list[Any], kind: type) -> pl.Series | None:
    if kind is datetime and any(map(attrgetter("tzinfo"), filter(None, values))):
        return None
    try:
        return pl.Series(values, dtype=_DTYPES[kind])
    except (TypeError, OverflowError, UnicodeEncodeError):
        return None  # An integer wider than 64 bits, or text with a lone surrogate.


def are_names(names: list[Any]) -> bool:
    """Whether Polars takes these as plain field names, rather than as patterns."""
    return 0 < len(names) <= _WIDEST and all(
        type(name) is str and name.isprintable() and name[:1] not in "*^" for name in names
    )


def _packed(values: list[Any], types: set[type]) -> pl.Series:
    return of_packed(pl.Series(packing.pack_all(values, types), dtype=pl.Binary))


def _as_packed(column: pl.Series) -> pl.Series:
    if is_packed(column.dtype):
        return column
    values = to_python(column)
    return _packed(values, set(map(type, values)))


def _same_fields(dtypes: list[pl.DataType]) -> bool:
    shapes = {
        tuple(field.name for field in dtype.fields) if isinstance(dtype, pl.Struct) else None
        for dtype in dtypes
    }
    return len(shapes) == 1 and None not in shapes


def _null_like(column: pl.Series, model: pl.Series) -> pl.Series:
    if not model.has_nulls():
        return column
    return pl.select(pl.when(model.is_not_null()).then(column)).to_series()


def _widest(dtype: DType) -> DType | None:
    """The one dtype that we hold such values in, or None if they must go through Python."""
    if dtype in (pl.String, pl.Boolean, pl.Binary, pl.Date, pl.Null) or dtype.is_decimal():
        return dtype
    if dtype in (pl.Categorical, pl.Enum):
        return pl.String
    if dtype.is_float():
        return pl.Float64
    if dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128):
        return pl.Int64
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime("us", dtype.time_zone)
    if isinstance(dtype, pl.Duration):
        return pl.Duration("us")
    if isinstance(dtype, pl.List | pl.Array) and (inner := _widest(dtype.inner)) is not None:
        return pl.List(inner)
    return None
