"""Whole columns of keys to their canonical form (see `keys`) and back."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from mrjobs.engine import columns, keys
from mrjobs.engine.keybytes import KeyBytes

_FEW = 200  # So few keys are quicker one at a time than through several Polars calls.
_NUMBER = np.dtype([("tag", "u1"), ("bits", ">u8"), ("remainder", ">u2")])
_INSTANT = np.dtype([("tag", "u1"), ("bits", ">u8")])
_INSTANTS: dict[int, columns.DType] = {
    keys.DATE: pl.Date,
    keys.NAIVE: pl.Datetime("us"),
    keys.AWARE: pl.Datetime("us", "UTC"),
}
_SIGN = np.uint64(keys.SIGN)


def encode(column: pl.Series, *, nested: bool = False) -> pl.Series:
    """The canonical form of each key in a column of `mrjobs.engine.columns`."""
    encoded = _encode_typed(column, nested)
    if encoded is None:
        return _encode_each(column, nested)
    if column.has_nulls():
        return encoded.zip_with(column.is_not_null(), _constant(keys.NONE))
    return encoded


def decode(encoded: pl.Series) -> pl.Series:
    column = _decode_alike(encoded)
    return columns.from_python(_decode_each(encoded)) if column is None else column


def to_python(encoded: pl.Series) -> list[Any]:
    column = _decode_alike(encoded)
    return _decode_each(encoded) if column is None else columns.to_python(column)


def _constant(*content: int) -> pl.Series:
    return pl.Series([bytes(content)], dtype=pl.Binary)


def _encode_each(column: pl.Series, nested: bool) -> pl.Series:
    encoded = [keys.encode(key, nested=nested) for key in columns.to_python(column)]
    return pl.Series(encoded, dtype=pl.Binary)


def _encode_typed(column: pl.Series, nested: bool) -> pl.Series | None:
    """None if the column must go key by key. What it makes of a null is to be ignored."""
    dtype = column.dtype
    if dtype in (pl.String, pl.Binary):
        raw = column.cast(pl.Binary)
        tagged = _constant(keys.TEXT if dtype == pl.String else keys.BYTES) + raw
        if not nested:
            return tagged
        return None if raw.bin.contains(b"\x00").any() else tagged + _constant(keys.END)
    if columns.is_tuple(dtype):
        items = [encode(item, nested=True) for item in columns.fields(column).values()]
        return reduce(add, [_constant(keys.TUPLE), *items, _constant(keys.END)])
    if dtype in (pl.Int64, pl.Float64):
        return _encode_numbers(columns.numpy(column))
    if dtype == pl.Boolean:
        return _binary(columns.numpy(column.cast(pl.UInt8)) + np.uint8(keys.FALSE))
    if dtype in (pl.Date, pl.Datetime):
        zoned = isinstance(dtype, pl.Datetime) and dtype.time_zone
        rows = np.empty(len(column), _INSTANT)
        rows["tag"] = keys.DATE if dtype == pl.Date else keys.AWARE if zoned else keys.NAIVE
        rows["bits"] = columns.numpy(column.cast(pl.Int64)).view(np.uint64) ^ _SIGN
        return _binary(rows)
    return None


def _encode_numbers(numbers: np.ndarray) -> pl.Series:
    rows = np.zeros(len(numbers), _NUMBER)
    if numbers.dtype.kind == "f":
        floor = np.where(np.isnan(numbers), np.nan, numbers) + 0.0
    else:
        floor = np.minimum(numbers.astype(np.float64), np.nextafter(2.0**63, 0))
        above = floor.astype(np.int64) > numbers
        floor[above] = np.nextafter(floor[above], -np.inf)
        rows["remainder"] = numbers - floor.astype(np.int64)
    rows["tag"] = keys.NUMBER
    rows["bits"] = sortable_bits(floor)
    return _binary(rows)


def sortable_bits(floats: np.ndarray) -> np.ndarray:
    """Unsigned integers that sort as these floats do."""
    return _flipped(floats.view(np.uint64), floats.view(np.int64))


def floats_of(bits: np.ndarray) -> np.ndarray:
    """The inverse of `sortable_bits`."""
    return _flipped(bits, ~bits.view(np.int64)).view(np.float64)


def _flipped(bits: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Every bit turned over where `signs` are negative, and elsewhere only the first."""
    flips: np.ndarray = (signs >> 63).view(np.uint64)
    flips |= _SIGN
    flips ^= bits
    return flips


def _binary(rows: np.ndarray) -> pl.Series:
    matrix = rows.view(np.uint8).reshape(len(rows), rows.itemsize)
    return pl.Series(matrix).cast(pl.List(pl.UInt8)).cast(pl.Binary)


def _decode_each(encoded: pl.Series) -> list[Any]:
    return list(map(keys.decode, encoded.to_list()))


def _decode_alike(encoded: pl.Series) -> pl.Series | None:
    """The keys, if they are many and have one shape."""
    if len(encoded) < _FEW:
        return None
    if encoded[0][:1] == bytes([keys.NUMBER]):
        rows = KeyBytes(encoded).records(_NUMBER)
        return _numbers(rows) if rows is not None and (rows["tag"] == keys.NUMBER).all() else None
    tag = _shared_tag(encoded)
    if tag in (keys.TEXT, keys.BYTES):
        return _string(encoded.bin.slice(1), tag)
    if encoded.max() == keys.NO_KEY:
        return columns.nulls(len(encoded))
    taken = _take(encoded, tag)
    return taken and taken[0]


def _shared_tag(encoded: pl.Series) -> int | None:
    tags = encoded.bin.get(0, null_on_oob=True)
    return tags[0] if not tags.has_nulls() and tags.min() == tags.max() else None


def _take(encoded: pl.Series, tag: int | None) -> tuple[pl.Series, pl.Series] | None:
    """The item that every row starts with, and the bytes after it."""
    item: pl.Series | None
    if tag == keys.TUPLE:
        return _take_tuple(encoded.bin.slice(1))
    if tag in (keys.TEXT, keys.BYTES):
        # An escaped zero leaves 0xFF where the next tag should be, and no caller accepts that.
        whole = pl.col("key").bin
        end = whole.find(b"\x00")
        halves = encoded.to_frame("key").select(a=whole.slice(1, end - 1), b=whole.slice(end + 1))
        item, rest = _string(halves["a"], tag), halves["b"]
    elif tag == keys.NUMBER:
        item, rest = _numbers(_rows(encoded, _NUMBER)), encoded.bin.slice(_NUMBER.itemsize)
    elif tag in _INSTANTS:
        counts = (_rows(encoded, _INSTANT)["bits"] ^ _SIGN).view(np.int64)
        item, rest = pl.Series(counts).cast(_INSTANTS[tag]), encoded.bin.slice(_INSTANT.itemsize)
    else:
        return None
    return None if item is None else (item, rest)


def _take_tuple(rest: pl.Series) -> tuple[pl.Series, pl.Series] | None:
    items = []
    while (tag := _shared_tag(rest)) != keys.END:
        taken = _take(rest, tag)
        if taken is None:
            return None
        item, rest = taken
        items.append(item)
    return (columns.tuples(items), rest.bin.slice(1)) if items else None


def _string(raw: pl.Series, tag: int | None) -> pl.Series | None:
    try:
        return raw.cast(pl.String) if tag == keys.TEXT else raw
    except pl.exceptions.PolarsError:
        return None  # A lone surrogate.


def _rows(encoded: pl.Series, layout: np.dtype) -> np.ndarray:
    rows = KeyBytes(encoded.bin.head(layout.itemsize)).records(layout)
    assert rows is not None
    return rows


def _numbers(rows: np.ndarray) -> pl.Series | None:
    floor = floats_of(rows["bits"].astype(np.uint64))
    whole = np.isfinite(floor) & (floor == np.floor(floor))
    if not whole.any() and not rows["remainder"].any():
        return pl.Series(floor)
    if whole.all() and floor.min() >= -(2.0**63) and floor.max() < 2.0**63:
        return pl.Series(floor.astype(np.int64) + rows["remainder"])
    return None
