"""Dates and times in the spellings that have one reading, or one in a given file."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from mrjobs.formats.faults import AmbiguousValue, show

_ISO = re.compile(r"(?:\d{4}-\d\d-\d\d|(?:19|20)\d{6})(?:T|$)", re.ASCII)
_DAY_AND_TIME = re.compile(
    r"(?P<day>.+?)(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d[\d:.,]*)"
    r"\s?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})", re.ASCII)
_PUNCTUATION = re.compile(r"(?:(?<=\d)(?:st|nd|rd|th))?[-/., ]+")
_WITH_MONTH_NAME = tuple(
    weekday + order.format(month)
    for weekday in ("", "%a ", "%A ")
    for order in ("%d {} %Y", "{} %d %Y", "%Y {} %d")
    for month in ("%b", "%B")
)
_LONGEST = 100


def find_day_first(cells: Iterable[str]) -> bool | None:
    """Whether the day comes before the month, by the first cell that shows it."""
    for cell in cells:
        match = _YEAR_LAST.match(cell.strip())
        if match and (int(match[1]) > 12) != (int(match[3]) > 12):
            return int(match[1]) > 12
    return None


@dataclass(frozen=True, slots=True)
class DateStyle:
    format: str | None = None
    day_first: bool | None = None

    def to_date(self, text: str) -> date:
        moment = self._read(text)
        if moment.time() != time.min:
            raise ValueError(f"{show(text)} has a time of day; declare the column as datetime")
        return moment.date()

    def to_datetime(self, text: str) -> datetime:
        """Without a zone, since a column has one type. A time that names its zone becomes UTC."""
        moment = self._read(text)
        try:
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        except OverflowError:
            raise ValueError(f"{show(text)} is out of range") from None

    def _read(self, text: str) -> datetime:
        if self.format:
            with suppress(ValueError, re.error):
                return datetime.strptime(text, self.format)
        try:
            if _ISO.match(text):
                return datetime.fromisoformat(text)
            if len(text) <= _LONGEST and (match := _DAY_AND_TIME.fullmatch(text)):
                return datetime.combine(self._day(match["day"]), _time(match))
        except AmbiguousValue:
            raise
        except ValueError:
            pass
        raise ValueError(f"{show(text)} is not a date{self._hint()}")

    def _day(self, text: str) -> date:
        if self.format:  # It does not fit the format, so only ISO 8601 is beyond doubt.
            return date.fromisoformat(text if _ISO.match(text) else "")
        if match := _YEAR_FIRST.fullmatch(text):
            return date(int(match[1]), int(match[3]), int(match[4]))
        if match := _YEAR_LAST.fullmatch(text):
            return self._year_last(match)
        words = _PUNCTUATION.sub(" ", text).replace("Sept ", "Sep ")
        for spelling in _WITH_MONTH_NAME:
            with suppress(ValueError):
                return datetime.strptime(words, spelling).date()
        raise ValueError(text)

    def _year_last(self, match: re.Match[str]) -> date:
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        # No country writes the month first with dots.
        day_first = True if match[2] == "." else self.day_first
        if day_first is None:
            if first != second and 1 <= first <= 12 and 1 <= second <= 12:
                day_month, month_day = (match[2].join([*two, "%Y"]) for two in _ORDERS)
                raise AmbiguousValue(
                    f"{show(match[0])} could have the day or the month first; say which with "
                    f"--read date_format={day_month} or --read date_format={month_day}"
                )
            day_first = first > 12
        return date(year, second, first) if day_first else date(year, first, second)

    def _hint(self) -> str:
        if self.format:
            return f" in the format {self.format!r}"
        order = {True: " with the day first, like those above it", None: ""}.get(
            self.day_first, " with the month first, like those above it"
        )
        return f"{order}; give its spelling, as in --read date_format=%d/%m/%y"


_ORDERS = (("%d", "%m"), ("%m", "%d"))


def _time(match: re.Match[str]) -> time:
    if match["hour"] is None:
        return time.min
    hour = int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(match[0])
        hour = hour % 12 + (12 if match["half"].upper() == "PM" else 0)
    zone = match["zone"] or ""
    return time.fromisoformat(f"{hour:02}{match['rest']}{'Z' if zone.isalpha() else zone}")
