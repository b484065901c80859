"""Values that have no column type, as bytes: MessagePack, extended so that types come back intact.

Unlike a pickle, these bytes cannot make their reader run code.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeGuard
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import msgpack

from mrjobs.limits import NESTING_DEPTH

PLAIN: frozenset[type] = frozenset({str, int, float, bool, bytes, type(None)})
"""The types that MessagePack itself keeps apart."""

_VALUE_TYPES = (
    "str, int, float, bool, None, bytes, date, datetime, timedelta, Decimal, NumPy arrays, "
    "and tuples, lists, sets and dicts of them"
)

# Stored in results, so a code is never reused.
_TUPLE, _SET, _FROZENSET, _DICT, _COUNTER, _ORDERED, _ARRAY = range(1, 8)
_BIG_INT, _ODD_TEXT, _DATE, _DATETIME, _TIMEDELTA, _DECIMAL = range(8, 14)

_SMALL_ARRAY_BYTES = 4096  # Up to here, describing an array costs more than copying it.

_encode = msgpack.Encoder().encode


class Unsupported(TypeError):
    """A key or value of a type that cannot travel between tasks."""


class Packed(bytes):
    """A value that is already packed."""

    __slots__ = ()


def pack(value: object) -> bytes:
    if type(value) is Packed:
        return value
    if is_small_array(value):
        return array_head(value.dtype, value.shape) + value.tobytes()
    try:
        return _encode(_prepare(value, 0, PLAIN))
    except (OverflowError, UnicodeEncodeError):
        # Wide integers and lone surrogates are too rare to look for the first time.
        return _encode(_prepare(value, 0, PLAIN - {int, str}))


def pack_all(values: list[Any], types: set[type]) -> list[bytes]:
    if types <= PLAIN:
        try:
            return list(map(_encode, values))
        except (OverflowError, UnicodeEncodeError):
            pass
    return list(map(pack, values))


def is_small_array(value: object) -> TypeGuard[np.ndarray]:
    """Whether it is packed as `array_head` and then its bytes."""
    return type(value) is np.ndarray and value.nbytes <= _SMALL_ARRAY_BYTES


def python_scalar(value: Any) -> Any:
    """The Python value that a NumPy scalar counts as."""
    item = value.item()
    if isinstance(value, np.datetime64 | np.timedelta64) and type(item) is int:
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(item, np.generic):
        raise unsupported(value, "value", _VALUE_TYPES)
    return item


def unsupported(value: object, role: str, allowed: str) -> Unsupported:
    kind = type(value)
    message = f"a {role} cannot be of type {kind.__name__}; {role}s may be {allowed}"
    for base in (tuple, str, int, float, *((dict, list, set) if role == "value" else ())):
        if isinstance(value, base):
            return Unsupported(f"{message}. Convert it with {base.__name__}(...)")
    return Unsupported(message)


def check_depth(depth: int) -> None:
    if depth > NESTING_DEPTH:
        raise Unsupported(
            f"a key or value is nested more than {NESTING_DEPTH} levels deep, or contains itself"
        )


def _prepare(value: Any, depth: int, plain: frozenset[type]) -> Any:
    """What to give the MessagePack encoder in place of `value`."""
    kind = type(value)
    if kind in plain:
        return value
    if kind is list:
        return _items(value, depth, plain)
    if kind is tuple:
        return _extension(_TUPLE, _items(value, depth, plain))
    if kind in _SCALARS:
        return _SCALARS[kind](value)
    if kind is dict and plain.issuperset(map(type, value)):
        items = value.values()
        prepared = _items(items, depth, plain)
        return value if prepared is items else dict(zip(value, prepared, strict=True))
    if kind in _MAPPINGS:
        halves = [_items(list(half), depth, plain) for half in (value, value.values())]
        return _extension(_MAPPINGS[kind], halves)
    if kind in _SETS:
        # A set's own order differs from process to process, and output must not.
        return _extension(_SETS[kind], sorted(_items(value, depth, plain), key=_encode))
    if isinstance(value, np.generic):
        return _prepare(python_scalar(value), depth, plain)
    raise unsupported(value, "value", _VALUE_TYPES)


def _items(items: Iterable[Any], depth: int, plain: frozenset[type]) -> Iterable[Any]:
    check_depth(depth + 1)
    if plain.issuperset(map(type, items)):
        return items
    return [_prepare(item, depth + 1, plain) for item in items]


def _extension(code: int, content: object) -> msgpack.Ext:
    return msgpack.Ext(code, _encode(content))


def _array(array: np.ndarray) -> msgpack.Ext:
    if array.dtype.kind not in "biufcmMSU":
        raise Unsupported(f"a value cannot be a NumPy array of dtype {array.dtype}; use .tolist()")
    return _extension(_ARRAY, (array.dtype.str, array.shape, array.tobytes()))


@lru_cache(maxsize=1024)
def array_head(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    """What comes before the data, in every packed array of this dtype and shape."""
    blank = np.empty(shape, dtype)
    whole = _encode(_array(blank))
    return whole[: len(whole) - blank.nbytes]


def _integer(value: int) -> object:
    if -(2**63) <= value < 2**63:
        return value
    return _extension(_BIG_INT, value.to_bytes(value.bit_length() // 8 + 1, signed=True))


def _datetime(value: datetime) -> msgpack.Ext:
    zone = value.tzinfo.key if isinstance(value.tzinfo, ZoneInfo) else None
    return _extension(_DATETIME, (value.isoformat(), zone, value.fold))


def _read_datetime(content: Any) -> datetime:
    text, zone, fold = content
    value = datetime.fromisoformat(text).replace(fold=fold)
    return value.replace(tzinfo=ZoneInfo(zone)) if zone else value


def _read_array(content: Any) -> np.ndarray:
    dtype, shape, data = content
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _read_pairs(content: Any) -> dict[Any, Any]:
    return dict(zip(*content, strict=True))


_MAPPINGS: dict[type, int] = {dict: _DICT, Counter: _COUNTER, OrderedDict: _ORDERED}
_SETS: dict[type, int] = {set: _SET, frozenset: _FROZENSET}
_SCALARS: dict[type, Callable[[Any], object]] = {
    np.ndarray: _array,
    int: _integer,
    str: lambda value: _extension(_ODD_TEXT, value.encode("utf-8", "surrogatepass")),
    date: lambda value: _extension(_DATE, value.toordinal()),
    datetime: _datetime,
    timedelta: lambda value: _extension(
        _TIMEDELTA, (value.days, value.seconds, value.microseconds)
    ),
    Decimal: lambda value: _extension(_DECIMAL, str(value)),
}
_READERS: dict[int, Callable[[Any], object]] = {
    _TUPLE: tuple,
    _SET: set,
    _FROZENSET: frozenset,
    _DICT: _read_pairs,
    _COUNTER: lambda content: Counter(_read_pairs(content)),
    _ORDERED: lambda content: OrderedDict(_read_pairs(content)),
    _ARRAY: _read_array,
    _BIG_INT: lambda content: int.from_bytes(content, signed=True),
    _ODD_TEXT: lambda content: content.decode("utf-8", "surrogatepass"),
    _DATE: date.fromordinal,
    _DATETIME: _read_datetime,
    _TIMEDELTA: lambda content: timedelta(*content),
    _DECIMAL: Decimal,
}


def _read_extension(code: int, data: memoryview) -> object:
    return _READERS[code](unpack(data))


unpack: Callable[[bytes | memoryview], Any] = msgpack.Decoder(ext_hook=_read_extension).decode
