"""What a cell of text means in a column of some type. Every quicker way must agree with this."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from mrjobs.formats.dates import DateStyle, find_day_first
from mrjobs.formats.faults import show
from mrjobs.formats.numbers import NumberStyle, find_mark
from mrjobs.protocol.spec import ReadOptions

DEFAULT_NA = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N"})

EVIDENCE_ROWS = 1000

_BOOLS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}
_SAFE_INT_CHARACTERS = 18


def na_spellings(kind: type, read: ReadOptions) -> frozenset[str]:
    """Text is missing only if the user says so: NA is also Namibia."""
    if read.na is not None:
        return frozenset(read.na)
    return frozenset() if kind is str else DEFAULT_NA


@dataclass(slots=True)
class Column:
    name: str
    kind: type
    na: frozenset[str]
    numbers: NumberStyle = field(default=NumberStyle())
    dates: DateStyle = field(default=DateStyle())
    na_is_nan: bool = False  # For matrices, which may tell NA from an empty cell.

    @classmethod
    def of(cls, name: str, kind: type, read: ReadOptions) -> "Column":
        """A column read by the options alone, with nothing learnt from its file."""
        column = cls(name, kind, na_spellings(kind, read))
        if read.decimal or read.date_format:
            column.numbers, column.dates = NumberStyle(read.decimal), DateStyle(read.date_format)
        return column

    @property
    def is_plain_number(self) -> bool:
        """Whether any cell that a library's own number parser accepts is read rightly by it."""
        if self.kind is not int and not (self.kind is float and self.numbers.is_plain):
            return False
        return self.na is DEFAULT_NA or not any(map(_is_float, self.na))

    def parse(self, cell: str) -> Any:
        """Raises ValueError, with a message for the user."""
        if self.kind is str:
            return None if cell in self.na else cell
        text = cell.strip()
        if not text:
            return None
        if text in self.na:
            return math.nan if self.na_is_nan else None
        try:
            return self._parser()(text)
        except ValueError as error:
            raise type(error)(f"column {self.name!r}: {error}") from None

    def parse_all(self, cells: Sequence[str]) -> Sequence[Any]:
        if self.kind is str and not self.na:
            return cells
        if self.is_plain_number and self._suits_python(cells):
            try:
                return list(map(self.kind, cells))
            except ValueError:
                pass
        values = {cell: self.parse(cell) for cell in set(cells)}
        return list(map(values.__getitem__, cells))

    def _suits_python(self, cells: Sequence[str]) -> bool:
        """`int` and `float` also accept `1_000`, the digits of other scripts, and any length."""
        joined = "".join(cells)
        if "_" in joined or not joined.isascii():
            return False
        return self.kind is float or max(map(len, cells), default=0) <= _SAFE_INT_CHARACTERS

    def _parser(self) -> Callable[[str], Any]:
        if self.kind is float:
            return self.numbers.to_float
        if self.kind is int:
            return self.numbers.to_int
        if self.kind is datetime:
            return self.dates.to_datetime
        return self.dates.to_date if self.kind is date else _to_bool


def learn_spellings(
    evidence: Iterable[tuple[Column, Iterable[str]]], *, assume_point: bool = True
) -> None:
    """Settle each column's decimal mark or date order by its cells at the top of the file.

    A column that shows no decimal mark takes that of the others, if they agree.
    """
    marks = []
    for column, cells in evidence:
        if column.kind in (date, datetime):
            column.dates = DateStyle(column.dates.format, find_day_first(cells))
        elif column.kind in (int, float):
            marks.append((column, column.numbers.mark or find_mark(cells)))
    shown = {mark for _, mark in marks} - {None}
    shared = shown.pop() if len(shown) == 1 else None
    for column, mark in marks:
        column.numbers = NumberStyle(mark or shared, assume_point)


def _to_bool(text: str) -> bool:
    if text.lower() not in _BOOLS:
        raise ValueError(f"{show(text)} is not true or false, yes or no, 1 or 0")
    return _BOOLS[text.lower()]


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
