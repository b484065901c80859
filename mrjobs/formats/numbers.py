"""Numbers as people and spreadsheets spell them: `1,5`, `1.234,5`, `1 234`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from mrjobs.formats.faults import AmbiguousValue, show

INT_DIGITS = 38
"""The most that a frame's widest integer type holds."""

_SPECIAL = re.compile(r"[+-]?(?:inf|infinity|nan)", re.IGNORECASE | re.ASCII)
_GROUPING = " '\u2019\u00a0\u202f"
_OTHER = {".": ",", ",": "."}
_SPELLINGS = {
    mark: re.compile(
        rf"[+\-\u2212]?(?=[{mark}]?\d)"
        rf"(?:\d*|[1-9]\d{{0,2}}([{other}{_GROUPING}])\d{{3}}(?:\1\d{{3}})*)"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}
_TO_PLAIN = {
    mark: str.maketrans(mark + "\u2212", ".-", other + _GROUPING) for mark, other in _OTHER.items()
}


def _plain(text: str, mark: str) -> str | None:
    """The number in Python's spelling, if `text` is one with this decimal mark."""
    return text.translate(_TO_PLAIN[mark]) if _SPELLINGS[mark].fullmatch(text) else None


def is_number(text: str) -> bool:
    return bool(_plain(text, ".") or _plain(text, ",") or _SPECIAL.fullmatch(text))


def find_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read with only one."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in _OTHER if _plain(cell.strip(), mark)]
            if len(marks) == 1:
                return marks[0]
    return None


@dataclass(frozen=True, slots=True)
class NumberStyle:
    mark: str | None = None  # Set by an option, or shown by the top of the file.
    # Failing that, a point is a decimal point unless the file is one that a spreadsheet
    # writes where the comma is taken: separated by semicolons.
    assume_point: bool = True

    @property
    def is_plain(self) -> bool:
        """Whether every spelling that `float` and Polars accept means here what they take it to."""
        return self.mark == "." or (self.mark is None and self.assume_point)

    def to_float(self, text: str) -> float:
        return float(text if _SPECIAL.fullmatch(text) else self._read(text))

    def to_int(self, text: str) -> int | None:
        """Accepts `7.0` and `NaN`, which pandas writes for integers once any is missing."""
        if text.lower() == "nan":
            return None
        plain = self._read(text)
        try:
            return whole_number(Decimal(plain), text)
        except ArithmeticError:
            raise ValueError(f"{show(text)} is out of range") from None

    def _read(self, text: str) -> str:
        point, comma = _plain(text, "."), _plain(text, ",")
        if not point and not comma:
            raise ValueError(
                f"{show(text)} is not a number; remove anything beside the digits, "
                "or add --read na=TEXT if it marks a missing value"
            )
        if self.mark is None and point and comma and point != comma:
            if self.assume_point and "," not in text:
                return point
            raise AmbiguousValue(
                f"{show(text)} could be {point} or {comma}; "
                "say which with --read decimal=. or --read decimal=,"
            )
        mark = self.mark or ("." if point or self.assume_point else ",")
        if plain := point if mark == "." else comma:
            return plain
        raise ValueError(
            f"{show(text)} is not a number with {mark!r} as the decimal mark; "
            f"if the file uses the other, add --read decimal={_OTHER[mark]}"
        )


def whole_number(number: Decimal, shown: object) -> int:
    if number and number.adjusted() >= INT_DIGITS:
        raise ValueError(f"{show(shown)} has more than {INT_DIGITS} digits; declare it as str")
    if not number.is_finite() or number != number.to_integral_value():
        raise ValueError(f"{show(shown)} is not a whole number; declare the column as float")
    return int(number)
