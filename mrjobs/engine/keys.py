"""The canonical form of a key: bytes that are equal when keys are, and that sort as keys do.

Order: None, False, True, numbers (NaN last), text, bytes, dates, naive datetimes, aware datetimes,
tuples. Each starts with a tag byte in that order. This module handles one key at a time and defines
the form; `keycolumns` makes and reads the same bytes for a whole column.
"""

import math
import struct
import sys
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from mrjobs.engine import packing

END, NONE, FALSE, TRUE, NUMBER, TEXT, BYTES, DATE, NAIVE, AWARE, TUPLE = range(11)

NO_KEY = b""
"""What the rows of `emit.frame(df)` have in place of a key. It reads as None."""

SCALARS: frozenset[type] = frozenset({str, int, float, bool, type(None), bytes, date, datetime})
SIGN = 1 << 63

_ALLOWED = "str, int, float, bool, None, bytes, date, datetime and tuples of them"
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_ALL_BITS = (1 << 64) - 1
_DOUBLE = struct.Struct(">d")
# A number is the largest float not above it, then what remains: nothing, but for wide integers.
_NUMBER = struct.Struct(">BQH")
_LONG_REMAINDER = 0xFFFF
_INSTANT = struct.Struct(">BQ")
_INVERT = bytes(range(255, -1, -1))
_CONSTANTS = {NONE: None, FALSE: False, TRUE: True}


def capture(key: Any, depth: int = 0) -> Any:
    """`key` with NumPy scalars made Python ones. Raises `Unsupported` if it cannot be a key."""
    if type(key) in SCALARS:
        return key
    if type(key) is tuple:
        packing.check_depth(depth + 1)
        return tuple([capture(item, depth + 1) for item in key])
    if isinstance(key, np.generic):
        return capture(packing.python_scalar(key))
    raise packing.unsupported(key, "key", _ALLOWED)


def encode(key: Any, *, nested: bool = False) -> bytes:
    kind = type(key)
    if kind is str:
        return _string(TEXT, key.encode("utf-8", "surrogatepass"), nested)
    if kind is int or kind is float:
        return _number(key)
    if kind is tuple:
        return b"%c%b%c" % (TUPLE, b"".join([encode(item, nested=True) for item in key]), END)
    if kind is bytes:
        return _string(BYTES, key, nested)
    if kind is date:
        return _INSTANT.pack(DATE, (key - _EPOCH.date()).days + SIGN)
    if kind is datetime:
        tag, epoch = (NAIVE, _EPOCH) if key.utcoffset() is None else (AWARE, _utc(_EPOCH))
        return _INSTANT.pack(tag, (key - epoch) // _MICROSECOND + SIGN)
    if kind is bool or key is None:
        return bytes([NONE if key is None else FALSE + key])
    raise packing.unsupported(key, "key", _ALLOWED)


def decode(data: bytes) -> Any:
    if not data:
        return None
    if data[0] == TEXT:
        return data[1:].decode("utf-8", "surrogatepass")
    if data[0] == BYTES:
        return data[1:]
    return _read(data, 0)[0]


def _utc(value: datetime) -> datetime:
    return value.replace(tzinfo=UTC)


def _string(tag: int, data: bytes, nested: bool) -> bytes:
    if nested:
        # A zero ends it. No tag is 0xFF, so a zero followed by that is part of the string.
        return b"%c%b\x00" % (tag, data.replace(b"\x00", b"\x00\xff"))
    return b"%c%b" % (tag, data)


def _number(value: int | float) -> bytes:
    if type(value) is float or abs(value) <= 2**53:
        # Adding zero turns -0.0 into 0.0.
        return _NUMBER.pack(NUMBER, _sortable(value + 0.0 if value == value else math.nan), 0)
    if value < -sys.float_info.max:
        # No float but minus infinity lies below it, so a larger magnitude must sort first.
        head = _NUMBER.pack(NUMBER, _sortable(-math.inf), _LONG_REMAINDER)
        return head + _magnitude(int(-value)).translate(_INVERT)
    floor = float(min(value, sys.float_info.max))
    if floor > value:
        floor = math.nextafter(floor, -math.inf)
    remainder = int(value) - int(floor)
    if remainder < _LONG_REMAINDER:
        return _NUMBER.pack(NUMBER, _sortable(floor), remainder)
    return _NUMBER.pack(NUMBER, _sortable(floor), _LONG_REMAINDER) + _magnitude(remainder)


def _sortable(value: float) -> int:
    bits = int.from_bytes(_DOUBLE.pack(value))
    return bits ^ (_ALL_BITS if bits & SIGN else SIGN)


def _magnitude(value: int) -> bytes:
    length = (value.bit_length() + 7) // 8
    return length.to_bytes(4) + value.to_bytes(length)


def _read(data: bytes, at: int) -> tuple[Any, int]:
    """The key that starts at `at`, and where it ends."""
    tag = data[at]
    if tag == NUMBER:
        return _read_number(data, at)
    if tag in (TEXT, BYTES):
        end = data.index(0, at)
        while data[end + 1] == 0xFF:
            end = data.index(0, end + 1)
        raw = data[at + 1 : end].replace(b"\x00\xff", b"\x00")
        return (raw.decode("utf-8", "surrogatepass") if tag == TEXT else raw), end + 1
    if tag == TUPLE:
        items = []
        at += 1
        while data[at] != END:
            item, at = _read(data, at)
            items.append(item)
        return tuple(items), at + 1
    if tag in _CONSTANTS:
        return _CONSTANTS[tag], at + 1
    count = _INSTANT.unpack_from(data, at)[1] - SIGN
    if tag == DATE:
        return _EPOCH.date() + timedelta(days=count), at + _INSTANT.size
    moment = _EPOCH + count * _MICROSECOND
    return (moment if tag == NAIVE else _utc(moment)), at + _INSTANT.size


def _read_number(data: bytes, at: int) -> tuple[int | float, int]:
    _, bits, remainder = _NUMBER.unpack_from(data, at)
    at += _NUMBER.size
    (floor,) = _DOUBLE.unpack((bits ^ (SIGN if bits & SIGN else _ALL_BITS)).to_bytes(8))
    if remainder != _LONG_REMAINDER:
        return (int(floor) + remainder if floor.is_integer() else floor), at
    rest = data[at:].translate(_INVERT) if floor == -math.inf else data[at:]
    end = 4 + int.from_bytes(rest[:4])
    magnitude = int.from_bytes(rest[4:end])
    return (-magnitude if floor == -math.inf else int(floor) + magnitude), at + end
