"""Lines of JSON to Python values, through msgspec, within the limit on nesting."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from operator import attrgetter
from typing import Annotated, Any

import msgspec

from mrjobs import limits
from mrjobs.formats.batch import Record

INT64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]

_decode = msgspec.json.Decoder(dict[str, Any]).decode
_NOT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++')
_SHAPE_HINT = "JSON Lines has one whole {…} object on each line; read other JSON with mapper"


def decode_objects(texts: list[str]) -> list[Record]:
    return list(map(_decode, texts))


def decode_columns(
    texts: list[str], fields: tuple[tuple[str, Any], ...], *, closed: bool = False
) -> list[list[Any]]:
    """The values under each key, checked against its type. `closed` allows no other key."""
    rows = list(map(_decoder(fields, closed=closed).decode, texts))
    return [list(map(attrgetter(f"f{index}"), rows)) for index in range(len(fields))]


def struct_of(fields: Iterable[tuple[str, Any]], *, closed: bool) -> Any:
    """A msgspec type for an object with these keys, any of which may be absent."""
    named = {f"f{index}": field for index, field in enumerate(fields)}
    return msgspec.defstruct(
        "Row",
        [(name, kind, None) for name, (_, kind) in named.items()],
        rename={name: key for name, (key, _) in named.items()},
        forbid_unknown_fields=closed,
        gc=False,
    )


@lru_cache(maxsize=64)
def _decoder(fields: tuple[tuple[str, Any], ...], *, closed: bool) -> Any:
    return msgspec.json.Decoder(struct_of(fields, closed=closed))


def parse_object(text: str) -> Record:
    if any_too_deep([text]):
        raise ValueError(f"the JSON is nested deeper than the limit of {limits.NESTING_DEPTH}")
    try:
        return _decode(text)
    except msgspec.DecodeError as error:
        record = _with_non_finite(text)
        if record is None:
            raise ValueError(f"{error}. {_SHAPE_HINT}") from None
        return record


def any_too_deep(texts: Sequence[str]) -> bool:
    limit = limits.NESTING_DEPTH
    if max(map(len, texts), default=0) <= limit:
        return False
    return any(
        len(text) > limit and text.count("{") + text.count("[") > limit and _depth(text) > limit
        for text in texts
    )


def _depth(text: str) -> int:
    steps = (1 if bracket in "[{" else -1 for bracket in _NOT_BRACKETS.sub("", text))
    return max(accumulate(steps), default=0)


def _with_non_finite(text: str) -> Record | None:
    """Python's own `json` writes NaN and Infinity, which are not JSON, so it may read them."""
    if "NaN" not in text and "Infinity" not in text:
        return None
    try:
        record = json.loads(text)
        msgspec.json.encode(record)  # Refuses half a surrogate pair, as the strict decoder does.
    except ValueError:
        return None
    return record if isinstance(record, dict) else None
