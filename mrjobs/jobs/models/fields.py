"""Storing text and protocol records alike on SQLite and PostgreSQL."""

from typing import Any, TypeVar

import msgspec
from django.db import models

T = TypeVar("T")

encode = msgspec.msgpack.encode


def decode(data: bytes | memoryview | None, kind: type[T]) -> T | None:
    return msgspec.msgpack.decode(data, type=kind) if data else None


class AnyTextField(models.TextField):  # type: ignore[type-arg]
    """Logs and file names can hold NUL and lone surrogates, which PostgreSQL refuses."""

    def get_prep_value(self, value: Any) -> Any:
        text = super().get_prep_value(value)
        if not isinstance(text, str):
            return text
        return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
