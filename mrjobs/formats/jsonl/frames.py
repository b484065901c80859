"""JSON Lines as frames, whose columns are the same in every batch of a file.

Types inferred a batch at a time would depend on the split size. So those that are not declared
come from the top of the file, and a later record that does not fit them is an error.
"""

from collections.abc import Iterator
from datetime import date, datetime
from functools import reduce
from typing import Any

import msgspec
import polars as pl

from mrjobs import limits
from mrjobs.formats import sizes
from mrjobs.formats.batch import Batch, Record
from mrjobs.formats.cells import Column
from mrjobs.formats.faults import show
from mrjobs.formats.jsonl.decoding import any_too_deep, decode_columns
from mrjobs.formats.jsonl.records import SCHEMA_BYTES, JsonLines
from mrjobs.formats.jsonl.shapes import Shape, checked_type, conform, count_keys, dtype_of, widen
from mrjobs.formats.series import from_text, from_values
from mrjobs.formats.source import HEAD_BYTES

_FIX = "declare `columns`, or read the file with map_record"


def read_frames(file: JsonLines) -> Iterator[Batch[pl.DataFrame]]:
    inferring = not file.declared or object in file.declared.values()
    file.enter(SCHEMA_BYTES if inferring else HEAD_BYTES)
    builder = _FrameBuilder(file, reduce(widen, file.head(SCHEMA_BYTES), {}) if inferring else {})
    for lines in file.chunks(sizes.JSON_FRAME_BYTES):
        frame = builder.build_all(lines.texts)
        if frame is None:
            lines, records = file.parse_each(lines, builder.parse)
            frame = builder.from_records(records)
        file.source.faults.report()
        if lines.texts:
            yield lines.batch(file.source).holding(frame)


class _FrameBuilder:
    def __init__(self, file: JsonLines, inferred: dict[str, Shape]) -> None:
        self._file = file
        self._columns = file.columns or {key: Column.of(key, object, file.read) for key in inferred}
        self._shapes = {
            column.name: inferred.get(key) if column.kind is object else _stored_as(column)
            for key, column in self._columns.items()
        }
        if count_keys(self._shapes) > limits.JSON_FRAME_KEYS:
            raise file.source.faults.error(
                f"the records have more than {limits.JSON_FRAME_KEYS:,} different keys, "
                f"the limit for a frame; {_FIX}"
            )
        self._dtypes = {name: dtype_of(shape) for name, shape in self._shapes.items()}

    def build_all(self, texts: list[str]) -> pl.DataFrame | None:
        """None if any line needs a closer look."""
        if any_too_deep(texts):
            return None
        try:
            fields = tuple(
                zip(self._columns, map(checked_type, self._dtypes.values()), strict=True)
            )
            values = decode_columns(texts, fields, closed=not self._file.declared)
            return _frame(list(map(self._from_stored, self._columns.values(), values)), len(texts))
        except (ValueError, msgspec.DecodeError):
            return None

    def parse(self, text: str) -> Record:
        record = self._file.parse(text)
        for name in record:
            if name not in self._shapes:
                raise ValueError(f"the key {name!r} is not among the file's first records; {_FIX}")
        for column in self._columns.values():
            if column.kind is object:
                record[column.name] = self._conform(column.name, record.get(column.name))
        return record

    def from_records(self, records: list[Record]) -> pl.DataFrame:
        found = []
        for column in self._columns.values():
            values = [record[column.name] for record in records]
            if column.kind is object:
                found.append(self._series(column.name, values))
            else:
                found.append(from_values(column.name, values, column.kind))
        return _frame(found, len(records))

    def _conform(self, name: str, value: Any) -> Any:
        try:
            return conform(value, self._shapes[name])
        except (TypeError, OverflowError):
            raise ValueError(
                f"column {name!r}: {show(value)} does not fit {self._dtypes[name]}, "
                f"the type it has in the file's first records; {_FIX}"
            ) from None

    def _from_stored(self, column: Column, values: list[Any]) -> pl.Series:
        nested = self._dtypes[column.name].is_nested()
        series = self._series(column.name, msgspec.to_builtins(values) if nested else values)
        is_text = self._shapes[column.name] is str and column.kind is not object
        return from_text(series, column)[0] if is_text else series

    def _series(self, name: str, values: list[Any]) -> pl.Series:
        dtype = self._dtypes[name]
        if not dtype.is_nested():
            return pl.Series(name, values, dtype)
        # A frame builds nested values from rows far sooner than a series does from a list.
        return pl.DataFrame([{name: value} for value in values], schema={name: dtype}).to_series()


def _stored_as(column: Column) -> Shape:
    return str if column.kind in (date, datetime) else column.kind


def _frame(columns: list[pl.Series], height: int) -> pl.DataFrame:
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)
