"""JSON Lines as frames, whose columns are the same in every batch of a file.

Types inferred a batch at a time would depend on the split size. So those that are not declared
come from the top of the file, and a later record that does not fit them is an error.
"""

from collections.abc import Iterator
from datetime import date, datetime
from functools import lru_cache
from typing import Any

import msgspec
import polars as pl

from mrjobs.formats import sizes
from mrjobs.formats.batch import Batch, Record
from mrjobs.formats.cells import Column
from mrjobs.formats.faults import show
from mrjobs.formats.jsonl import INT64, JsonLines, any_too_deep, decode_columns, struct_of
from mrjobs.formats.series import DTYPES, from_text, from_values
from mrjobs.formats.source import HEAD_BYTES
from mrjobs.limits import MB

Schema = dict[str, pl.DataType]

SCHEMA_BYTES = 1 * MB

_NULL = pl.Null()
_FIX = "declare `columns`, or read the file with map_record"


def read_frames(file: JsonLines) -> Iterator[Batch[pl.DataFrame]]:
    inferring = not file.declared or object in file.declared.values()
    file.enter(head_bytes=SCHEMA_BYTES if inferring else HEAD_BYTES)
    builder = _FrameBuilder(file, _infer(file) if inferring else {})
    for lines in file.chunks(sizes.JSON_FRAME_BYTES):
        frame = builder.build_all(lines.texts)
        if frame is None:
            lines, records = file.parse_each(lines, builder.parse)
            frame = builder.from_records(records)
        file.source.faults.report()
        if lines.texts:
            yield lines.batch(file.source).holding(frame)


class _FrameBuilder:
    def __init__(self, file: JsonLines, inferred: Schema) -> None:
        self._file = file
        self._inferred = inferred
        self._columns = file.columns or {key: Column.of(key, object, file.read) for key in inferred}
        self._fields = tuple(
            (key, inferred.get(key, _NULL) if column.kind is object else _stored(column))
            for key, column in self._columns.items()
        )
        self._checked = tuple((key, _checked_type(dtype)) for key, dtype in self._fields)

    def build_all(self, texts: list[str]) -> pl.DataFrame | None:
        """None if any line needs a closer look."""
        if any_too_deep(texts):
            return None
        try:
            values = decode_columns(texts, self._checked, closed=not self._file.declared)
            found = list(map(self._series, self._fields, values))
        except (ValueError, msgspec.DecodeError):
            return None
        return pl.DataFrame(found, height=len(texts))

    def parse(self, text: str) -> Record:
        record = self._file.parse(text)
        names = {column.name: key for key, column in self._columns.items()}
        for name, value in record.items():
            if name not in names:
                raise ValueError(f"the key {name!r} is not among the file's first records; {_FIX}")
            key = names[name]
            dtype = self._inferred.get(key, _NULL)
            if self._columns[key].kind is object and not _fits(value, dtype):
                raise ValueError(
                    f"column {name!r}: {show(value)} does not fit {dtype}, "
                    f"the type it has in the file's first records; {_FIX}"
                )
        return record

    def from_records(self, records: list[Record]) -> pl.DataFrame:
        found = []
        for key, column in self._columns.items():
            values = [record.get(column.name) for record in records]
            if column.kind is object:
                found.append(_as_stored(column.name, values, self._inferred.get(key, _NULL)))
            else:
                found.append(from_values(column.name, values, column.kind))
        return pl.DataFrame(found, height=len(records))

    def _series(self, field: tuple[str, pl.DataType], values: list[Any]) -> pl.Series:
        key, dtype = field
        column = self._columns[key]
        series = _as_stored(column.name, values, dtype)
        is_text = dtype == pl.String and column.kind is not object
        return from_text(series, column)[0] if is_text else series


def _as_stored(name: str, values: list[Any], dtype: pl.DataType) -> pl.Series:
    if not dtype.is_nested():
        return pl.Series(name, values, dtype, strict=dtype != pl.Float64)
    # Through the checked type, so that every object has all its keys and 1 becomes 1.0.
    checked: Any = _checked_type(dtype)
    values = msgspec.to_builtins(msgspec.convert(values, list[checked]))
    return pl.DataFrame([{name: value} for value in values], schema={name: dtype}).to_series()


def _stored(column: Column) -> pl.DataType:
    return DTYPES[str if column.kind in (date, datetime) else column.kind]


def _infer(file: JsonLines) -> Schema:
    schema: Schema = {}
    for record in file.head(SCHEMA_BYTES):
        _widen_fields(schema, record)
    return schema


def _widen_fields(fields: Schema, record: Record) -> Schema:
    for key, value in record.items():
        fields[key] = _widen(fields.get(key, _NULL), value)
    return fields


def _widen(dtype: pl.DataType, value: Any) -> pl.DataType:
    """The type that holds `value` too. If none does, the first stays and the value is at fault."""
    kind, unknown = type(value), dtype is _NULL
    if kind is dict and (unknown or isinstance(dtype, pl.Struct)):
        return pl.Struct(_widen_fields(_fields_of(dtype), value))
    if kind is list and (unknown or isinstance(dtype, pl.List)):
        inner = _inner_of(dtype)
        for item in value:
            inner = _widen(inner, item)
        return pl.List(inner)
    if (unknown and value is not None) or (kind is float and dtype is DTYPES[int]):
        return DTYPES[kind]
    return dtype


def _fields_of(dtype: Any) -> Schema:
    return {field.name: field.dtype for field in getattr(dtype, "fields", ())}


def _inner_of(dtype: Any) -> pl.DataType:
    inner: pl.DataType = getattr(dtype, "inner", _NULL)
    return inner


def _fits(value: Any, dtype: pl.DataType) -> bool:
    try:
        msgspec.convert(value, _checked_type(dtype))
    except msgspec.ValidationError:
        return False
    return True


@lru_cache(maxsize=1024)
def _checked_type(dtype: pl.DataType) -> Any:
    """The type under which msgspec accepts just the values that `dtype` holds."""
    if isinstance(dtype, pl.Struct):
        fields = ((field.name, _checked_type(field.dtype)) for field in dtype.fields)
        return struct_of(fields, closed=True) | None
    if isinstance(dtype, pl.List):
        return list[_checked_type(dtype.inner)] | None  # type: ignore[misc]
    if dtype == _NULL:
        return None
    return (INT64 if dtype == pl.Int64 else dtype.to_python()) | None
