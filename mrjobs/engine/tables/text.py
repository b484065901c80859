"""Any key or value as strict JSON, or as the text of one cell."""

import base64
import json
import math
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np

from mrjobs.engine import keys, packing

_AS_THEY_ARE = frozenset({str, int, bool, type(None)})


def jsonable(value: Any) -> Any:
    """`value` made only of what strict JSON has."""
    kind = type(value)
    if kind in _AS_THEY_ARE:
        return value
    if kind is float:
        return value if math.isfinite(value) else json.dumps(value)
    if kind is list or kind is tuple:
        if _AS_THEY_ARE.issuperset(map(type, value)):
            return list(value)
        return list(map(jsonable, value))
    if isinstance(value, dict):
        named = {_label(name): jsonable(item) for name, item in value.items()}
        # As names, 1 and "1" would be one.
        return named if len(named) == len(value) else jsonable(list(value.items()))
    if kind is np.ndarray or kind is set or kind is frozenset:
        return jsonable(elements(value))
    return _scalar_text(value)


def elements(value: Any) -> Any:
    """A collection as a list. A set's order is that of keys, so that it is always the same."""
    if type(value) is np.ndarray:
        return value.tolist()
    if not isinstance(value, set | frozenset):
        return list(value)
    try:
        return sorted(value, key=keys.encode)
    except packing.Unsupported:
        return sorted(value, key=packing.pack)


def dumps(value: Any) -> bytes:
    """The JSON of something that `jsonable` returned."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        # Only the standard library will escape a lone surrogate.
        return _valid(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


def as_text(value: Any) -> str | None:
    """Text as it is, None as None, and anything else as JSON spells it."""
    return None if value is None else _valid(_label(value))


def cell(value: Any) -> Any:
    plain = jsonable(value)
    return as_text(plain) if isinstance(plain, str | list | dict) else plain


def _label(value: Any) -> str:
    plain = jsonable(value)
    return plain if type(plain) is str else dumps(plain).decode()


def _scalar_text(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return str(msgspec.to_builtins(value))
    return (
        format(value, "f")
        if isinstance(value, Decimal) and abs(value.adjusted()) < 99
        else str(value)
    )


def _valid(text: str) -> str:
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
