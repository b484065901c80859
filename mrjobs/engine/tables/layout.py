"""Which columns a result has, and its rows in them."""

from collections.abc import Iterable, Iterator
from datetime import UTC
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from mrjobs.engine import columns, keycolumns
from mrjobs.engine.frames import KEY, VALUE
from mrjobs.engine.parts import About
from mrjobs.engine.tables import kinds, text
from mrjobs.engine.tables.kinds import Kind


class Layout:
    """The column `key`, or one to each key name; then `value`, or one to each field of a dict."""

    def __init__(self, about: About, key_names: tuple[str, ...]) -> None:
        self._fields = list(about.value.fields)
        self._keyed = about.keyed or not self._fields
        self._key_items = len(key_names) if len(key_names) == len(about.key.items) else 0
        if len(key_names) > 1:
            self._key_items = len(key_names)
        key_kinds = [about.key]
        if self._key_items:
            key_kinds = list(about.key.items) or [kinds.NULL] * self._key_items
        self.names = list(key_names or ["key"]) if self._keyed else []
        self.kinds = key_kinds if self._keyed else []
        for name, kind in (about.value.fields or {"value": about.value}).items():
            while name in self.names:
                name = f"value_{name}"
            self.names.append(name)
            self.kinds.append(kind)

    def split(self, rows: pl.DataFrame) -> list[pl.Series]:
        """A column of `mrjobs.engine.columns` to each name, with every value as it was emitted."""
        parts = [keycolumns.decode(rows[KEY])] if self._keyed else []
        if parts and self._key_items:
            parts = columns.tuple_items(parts[0]) or parts * self._key_items
        values = rows[VALUE]
        return parts + (_named(values, self._fields) if self._fields else [values])

    def tables(self, windows: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Frames that all have the same schema. There is always at least one."""
        empty = True
        for rows in windows:
            empty = False
            typed = map(as_kind, self.split(rows), self.kinds)
            yield pl.DataFrame(dict(zip(self.names, typed, strict=True)))
        if empty:
            yield pl.DataFrame(schema=dict.fromkeys(self.names, pl.Null))


def _named(values: pl.Series, names: list[str]) -> list[pl.Series]:
    if columns.is_record(values.dtype):
        present = columns.fields(values)
        return [present.get(name, columns.nulls(len(values))) for name in names]
    dicts = [kinds.named_fields(value or {}) for value in columns.to_python(values)]
    return [columns.from_python([each.get(name) for each in dicts]) for name in names]


def as_kind(column: pl.Series, kind: Kind) -> pl.Series:
    """A column of `mrjobs.engine.columns` as an ordinary one, of `kind`'s dtype."""
    dtype = kinds.dtype(kind)
    if column.dtype == dtype and not _has_mixed(kind):
        return column
    if column.dtype == pl.Null or (column.dtype == pl.Int64 and kind == kinds.FLOAT):
        return column.cast(dtype)
    if columns.is_tuple(column.dtype) and kind.items and not column.has_nulls():
        items = list(columns.fields(column).values())
        if (inner := kinds.element(kind)) is None:
            typed = map(as_kind, items, kind.items)
            return columns.record(dict(zip(kinds.members(kind), typed, strict=True)))
        arrays = pl.concat_arr([as_kind(item, inner) for item in items]) if _flat(inner) else None
        if arrays is not None:
            return pl.select(arrays).to_series().cast(dtype)
    return _build(columns.to_python(column), kind)


def _flat(kind: Kind) -> bool:
    return kind != kinds.NULL and not kinds.dtype(kind).is_nested()


def _has_mixed(kind: Kind) -> bool:
    inside = [*kind.items, *kind.fields.values(), *([kind.inner] if kind.inner else [])]
    return kind == kinds.MIXED or any(map(_has_mixed, inside))


def _build(values: list[Any], kind: Kind) -> pl.Series:
    """Built a level at a time, because Polars is slow at nested Python values, and guesses."""
    if kind == kinds.MIXED:
        return pl.Series(list(map(text.as_text, values)), dtype=pl.String)
    if np.ndarray in set(map(type, values)):
        values = [value.tolist() if type(value) is np.ndarray else value for value in values]
    dtype = kinds.dtype(kind)
    if not values or kind == kinds.NULL:
        return columns.nulls(len(values)).cast(dtype)
    if not dtype.is_nested():
        return pl.Series(_converted(values, kind), dtype=dtype)
    inner = kinds.element(kind)
    column = _structs(values, kind) if inner is None else _lists(values, inner)
    missing = pl.Series([value is None for value in values])
    return pl.select(pl.when(~missing).then(column)).to_series() if missing.any() else column


def _converted(values: list[Any], kind: Kind) -> list[Any]:
    if kind.name == "decimal":
        return [None if value is None else Decimal(value) for value in values]
    if kind.name == "instant":
        return [value and value.astimezone(UTC) for value in values]
    return values


def _lists(values: list[Any], inner: Kind) -> pl.Series:
    rows = [value if type(value) is list else text.elements(value or ()) for value in values]
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    return columns.lists(_build(list(chain.from_iterable(rows)), inner), lengths)


def _structs(values: list[Any], kind: Kind) -> pl.Series:
    members = kinds.members(kind) or {"": kinds.NULL}
    if kind.items:
        dicts = [dict(zip(members, value or (), strict=False)) for value in values]
    else:
        dicts = [kinds.named_fields(value or {}) for value in values]
    return columns.record(
        {name: _build([each.get(name) for each in dicts], part) for name, part in members.items()}
    )
