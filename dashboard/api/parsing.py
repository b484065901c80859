"""From a request's body or query to a checked record."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from typing import IO, Any, TypeVar

import msgspec
from django.http import QueryDict, UnreadablePostError
from rest_framework.parsers import BaseParser, MultiPartParser

from mrjobs.errors import UsageError

T = TypeVar("T")


class Parser(BaseParser):
    """A form; or else JSON, whatever the stated type, because `curl -d` calls everything a form."""

    media_type = "*/*"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None
    ) -> Any:
        kind = media_type or ""
        whole: Any = _Whole(stream, int(parser_context["request"].META["CONTENT_LENGTH"]))
        if kind.startswith("multipart/form-data"):
            return MultiPartParser().parse(whole, kind, parser_context)
        body = b"".join(iter(whole.read, b""))
        if "form-urlencoded" in kind and not body.lstrip().startswith(b"{"):
            return QueryDict(body)
        return parse_json(body, "the request")


class _Whole:
    """A body that must be all there. Django would take the first half of a form for the form."""

    def __init__(self, stream: IO[bytes], length: int) -> None:
        self._stream = stream
        self._left = length

    def read(self, size: int = -1) -> bytes:
        try:
            chunk = self._stream.read(size)
        except UnreadablePostError:
            chunk = b""
        self._left -= len(chunk)
        if size and not chunk and self._left:
            raise UsageError("the request broke off before its end")
        return chunk


def parse_json(text: str | bytes, what: str) -> Any:
    # Python's parser, because a job's arguments may hold NaN.
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{what} is not valid JSON: {error}") from None


def convert(data: Any, kind: type[T]) -> T:
    """A checked record, from JSON or from a form's text."""
    if isinstance(data, QueryDict):
        data = from_form(data, kind)
    try:
        return msgspec.convert(data, kind, strict=False)
    except (ValueError, OverflowError, RecursionError) as error:
        problem, _, place = str(error).partition(" - at `$.")
        field = place.rstrip("`").partition("[")[0]
        raise UsageError(f"{field}: {problem}" if field else problem, field) from None


_fields_of: Callable[[Any], tuple[msgspec.structs.FieldInfo, ...]] = cache(msgspec.structs.fields)


def from_form(form: QueryDict, kind: type[Any]) -> Mapping[str, Any]:
    """A form's fields: a list is a repeated field, and a mapping is written as JSON."""
    data: dict[str, Any] = form.dict()
    for field in _fields_of(kind):
        if field.name not in form:
            continue
        # Told by its default, which every such field has.
        if field.default_factory is list:
            data[field.name] = form.getlist(field.name)
        elif field.default_factory is dict and isinstance(data[field.name], str):
            data[field.name] = parse_json(data[field.name], field.name)
    return data
