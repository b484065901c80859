"""A script's `columns`: which fields to read, and as what."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime

from mrjobs.errors import UsageError
from mrjobs.protocol.spec import ReadOptions

Columns = Mapping[str, type]

# `object` reads a column as it is stored: text in CSV, the file's own type otherwise.
COLUMN_TYPES = (str, int, float, bool, date, datetime, object)


def check_columns(columns: object) -> None:
    """Refuse anything but a dict of names to the types that a column can have."""
    if not isinstance(columns, Mapping) or not columns:
        raise UsageError('columns must be a dict such as {"city": str, "amount": float}')
    for name, kind in columns.items():
        if not isinstance(name, str):
            raise UsageError(f"columns has the key {name!r}, but a column's name is a str")
        if not any(kind is allowed for allowed in COLUMN_TYPES):
            choices = ", ".join(allowed.__name__ for allowed in COLUMN_TYPES)
            raise UsageError(f"columns[{name!r}] is {kind!r}; it must be one of {choices}")


def fold(name: str) -> str:
    """A name without what people vary when they type it: letter case and spacing."""
    return " ".join(name.casefold().split())


def find_column(name: str, names: Sequence[str]) -> int | None:
    """Where `name` is among a file's names. An exact match wins over one by `fold`."""
    places = [place for place, found in enumerate(names) if found == name]
    if not places:
        folded = fold(name)
        places = [place for place, found in enumerate(names) if fold(found) == folded]
    if len(places) > 1:
        raise ValueError(f"{len(places)} columns are named {name!r}; give each its own name")
    return places[0] if places else None


def is_optional(name: str, read: ReadOptions) -> bool:
    """Whether a file may lack this declared column, which is then None."""
    names = read.optional.split(",") if isinstance(read.optional, str) else read.optional
    return fold(name) in map(fold, names)


def lacking(name: str, names: Sequence[str]) -> str:
    """The end of the message for a declared column that is not among a file's `names`."""
    listed = ", ".join(map(repr, names[:30])) + (", …" if len(names) > 30 else "")
    return f"the file has {listed or 'none'}. If it may be absent, add --read optional={name}"
