"""A result's bytes in each file format, made a window at a time."""

import io
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import polars as pl

from mrjobs.engine import columns, keycolumns
from mrjobs.engine.frames import KEY, VALUE
from mrjobs.engine.parts import Parts
from mrjobs.engine.tables import kinds, text
from mrjobs.engine.tables.layout import Layout, as_kind
from mrjobs.limits import MB
from mrjobs.protocol.spec import TableFormat
from mrjobs.text import FORMULA_START

_ROW_GROUP_BYTES = 32 * MB
_PLAIN_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
_POLARS_SPELLS = ("null", "bool", "int", "int64", "float", "text", "date", "decimal")


class _Row(msgspec.Struct, gc=False):
    key: Any
    value: Any


_encode_lines = msgspec.json.Encoder().encode_lines


def stream(
    parts: Parts,
    layout: Layout,
    table_format: TableFormat,
    *,
    defuse: bool = False,
    scratch: Path | None = None,
) -> Iterator[bytes]:
    """`defuse` stops a spreadsheet from taking CSV text for a formula."""
    if table_format == "jsonl":
        return map(_json_lines, parts.ordered())
    if table_format == "csv":
        return _csv(parts, layout, defuse)
    return _parquet(layout.tables(parts.ordered()), scratch)


def _json_lines(rows: pl.DataFrame) -> bytes:
    keys, values = _jsonable(keycolumns.decode(rows[KEY])), _jsonable(rows[VALUE])
    try:
        return _encode_lines(list(map(_Row, keys, values)))
    except UnicodeEncodeError:
        pairs = zip(keys, values, strict=True)
        return b"".join(text.dumps({"key": key, "value": value}) + b"\n" for key, value in pairs)


def _jsonable(column: pl.Series) -> list[Any]:
    values = columns.to_python(column)
    return values if _is_json(column) else list(map(text.jsonable, values))


def _is_json(column: pl.Series) -> bool:
    dtype = column.dtype
    if columns.is_tuple(dtype) or columns.is_record(dtype):
        return all(map(_is_json, columns.fields(column).values()))
    if dtype == pl.Float64:
        return bool(column.is_finite().all())
    return dtype in (pl.String, pl.Int64, pl.Boolean, pl.Null, pl.Date)


def _csv(parts: Parts, layout: Layout, defuse: bool) -> Iterator[bytes]:
    yield _csv_lines([pl.Series([name]) for name in layout.names], defuse)
    for rows in parts.ordered():
        yield _csv_lines(list(map(_csv_column, layout.split(rows), layout.kinds)), defuse)


def _csv_column(column: pl.Series, kind: kinds.Kind) -> pl.Series:
    if kind.name in _POLARS_SPELLS:
        return as_kind(column, kind)
    if column.dtype.is_nested() and _is_json(column) and not column.has_nulls():
        return pl.Series(map(msgspec.json.encode, columns.to_python(column))).cast(pl.String)
    return as_kind(column, kinds.MIXED)


def _csv_lines(cells: list[pl.Series], defuse: bool) -> bytes:
    if defuse:
        cells = [_defused(column) if column.dtype == pl.String else column for column in cells]
    content = io.BytesIO()
    frame = pl.DataFrame({str(n): column for n, column in enumerate(cells)})
    # A lone empty cell would be a blank line, which readers skip.
    frame.write_csv(content, include_header=False, null_value='""' if len(cells) == 1 else "")
    return content.getvalue()


def _defused(column: pl.Series) -> pl.Series:
    risky = column.str.contains(FORMULA_START)
    if not risky.any():
        return column
    risky = (risky & ~column.str.contains(_PLAIN_NUMBER)).fill_null(False)
    return ("'" + column).zip_with(risky, column)


def _parquet(tables: Iterator[pl.DataFrame], scratch: Path | None) -> Iterator[bytes]:
    groups = _row_groups(tables)
    first, second = next(groups), next(groups, None)
    if second is None:
        content = io.BytesIO()
        first.write_parquet(content)
        yield content.getvalue()
        return
    # Polars cannot append to a Parquet file, but it can stream other files into one.
    with TemporaryDirectory(prefix="mrjobs-parquet-", dir=scratch) as folder:
        paths = []
        for number, group in enumerate(chain([first, second], groups)):
            paths.append(Path(folder, f"{number}.arrow"))
            group.write_ipc(paths[-1])
        target = Path(folder, "result.parquet")
        pl.scan_ipc(paths, glob=False, hive_partitioning=False).sink_parquet(target)
        with target.open("rb") as file:
            while data := file.read(MB):
                yield data


def _row_groups(tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    held, size = [], 0
    for table in tables:
        held.append(table)
        size += columns.size(table)
        if size >= _ROW_GROUP_BYTES:
            yield pl.concat(held, rechunk=True)
            held, size = [], 0
    if held:
        yield pl.concat(held, rechunk=True)
