"""Finding a file's separator and its first row, from the lines at its top."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from mrjobs.formats.columns import Columns, find_column
from mrjobs.formats.faults import show, undecodable
from mrjobs.formats.source import LineSource

if TYPE_CHECKING:
    from _csv import Reader

HEADER_LINES = 200
"""How far down a header may be, not counting `skip_rows` and the blank lines at the top."""

LITERAL_QUOTES = "If quotes are ordinary text in this file, add --read quote=none"

_ROWS_TO_FIT = 20
_DECIMAL_COMMA = re.compile(rb'[^"\n]*\d,\d')


class FirstRow(NamedTuple):
    separator: str
    cells: list[str]
    end: int  # How many lines it and those above it take.


def split_rows(
    source: LineSource, lines: Iterable[str], separator: str, *, padded: bool, strict: bool = True
) -> "Reader":
    return csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=padded,
        strict=strict,
        quoting=csv.QUOTE_NONE if source.quote == "none" else csv.QUOTE_MINIMAL,
    )


def lenient_rows(source: LineSource, head: bytes, separator: str) -> Iterator[list[str]]:
    """The rows that are not blank, as evidence. Their faults are reported when they are read."""
    lines = (
        line.decode(source.encoding, "replace")
        for line in io.BytesIO(head)
        if not source.is_comment(line)
    )
    try:
        for row in split_rows(source, lines, separator, padded=separator != " ", strict=False):
            if any(map(str.strip, row)):
                yield row
    except csv.Error:
        return


def find_header(
    source: LineSource, head: bytes, separators: Sequence[str], columns: Columns
) -> FirstRow:
    """The first row that, under some separator, names every column."""
    closest = FirstRow("", [], 0)
    missing = list(columns)
    title = None  # One cell that names the only column, unless a table beneath names it too.
    for row in _candidates(source, head, separators):
        lacking = _missing(source, row, columns)
        if not lacking:
            if any(row.cells[1:]) or not (title or _table_beneath(source, head, row, separators)):
                return row
            title = title or row
        is_wider = row.end == closest.end and len(row.cells) > len(closest.cells)
        if not closest.end or len(lacking) < len(missing) or (lacking == missing and is_wider):
            closest, missing = row, lacking
    if title:
        return title
    check_decodes(source, head)
    found = ", ".join(map(show, closest.cells[:30])) + (", …" if len(closest.cells) > 30 else "")
    raise source.faults.error(
        f"no row names all the declared columns: the closest has {found or 'nothing'}, but not "
        f"{', '.join(map(repr, missing))}. For a file without a header add --read header=false; "
        "for an unusual separator, --read separator="
    )


def find_first_row(
    source: LineSource, head: bytes, separators: Sequence[str], *, decimal_comma: bool
) -> FirstRow:
    """The first row, under the one separator that divides it and fits the rows beneath."""
    if decimal_comma and len(separators) > 1 and _DECIMAL_COMMA.match(head):
        separators = [separator for separator in separators if separator != ","]
    line = head[: head.find(b"\n") + 1 or None]
    present = [s for s in separators if s.encode() in line or line.count(b'"') % 2]
    rows = [row for s in present or separators[:1] if (row := _row_at(source, head, 0, s))]
    if not rows:
        message = "the first row has a quote that is not closed, or text after a closing quote"
        message += f". {LITERAL_QUOTES}"
        raise source.faults.error(message, source.lines + 1, source.describe(line))
    dividing = [row for row in rows if len(row.cells) > 1]
    if not dividing:
        if other := _table_beneath(source, head, rows[0], separators[1:]):
            message = (
                f"the first row has one cell, but {_name(other)} divides the rows beneath. If it "
                "is a title, add --read skip_rows=N or declare `columns`; if the file has one "
                f"column, add --read separator={_name(separators[0])}"
            )
            raise source.faults.error(message, source.lines + 1, source.describe(line))
        return rows[0]._replace(separator=separators[0])
    if len(dividing) == 1:
        return dividing[0]
    fitting = [row for row in dividing if _fits(source, head, row)]
    if len(fitting) > 1:
        choices = " or ".join(f"--read separator={_name(row.separator)}" for row in fitting)
        message = f"the rows fit more than one separator; say which with {choices}"
        raise source.faults.error(message, source.lines + 1, source.describe(line))
    return fitting[0] if fitting else max(dividing, key=lambda row: len(row.cells))


def check_decodes(source: LineSource, data: bytes) -> None:
    """Raise for the first of the next lines, given as `data`, that does not decode."""
    for number, line in enumerate(io.BytesIO(data), source.lines + 1):
        try:
            source.decode(line)
        except UnicodeError as error:
            message = undecodable(error, source.encoding)
            raise source.faults.error(message, number, source.describe(line)) from None


def _candidates(source: LineSource, head: bytes, separators: Sequence[str]) -> Iterator[FirstRow]:
    start = 0
    for above, line in enumerate(islice(io.BytesIO(head), HEADER_LINES)):
        for separator in () if source.is_comment(line) else separators:
            if row := _row_at(source, head, start, separator):
                yield FirstRow(separator, row.cells, above + row.end)
        start += len(line)


def _row_at(source: LineSource, head: bytes, start: int, separator: str) -> FirstRow | None:
    raw = io.BytesIO(head)
    raw.seek(start)
    errors = "replace" if source.errors == "strict" else source.errors
    lines = (line.decode(source.encoding, errors) for line in raw)
    reader = split_rows(source, lines, separator, padded=separator != " ")
    try:
        cells = next(reader)
    except csv.Error:
        return None
    return FirstRow(separator, [cell.strip() for cell in cells], reader.line_num)


def _missing(source: LineSource, row: FirstRow, columns: Columns) -> list[str]:
    try:
        return [name for name in columns if find_column(name, row.cells) is None]
    except ValueError as error:
        record = row.separator.join(row.cells)
        raise source.faults.error(str(error), source.lines + row.end, record) from None


def _fits(source: LineSource, head: bytes, first: FirstRow) -> bool:
    rows = islice(lenient_rows(source, head, first.separator), _ROWS_TO_FIT)
    return all(len(row) == len(first.cells) for row in rows)


def _table_beneath(
    source: LineSource, head: bytes, row: FirstRow, separators: Sequence[str]
) -> str | None:
    """A separator that divides a good part of the rows after this one into as many cells."""
    rest = b"".join(islice(io.BytesIO(head), row.end, row.end + HEADER_LINES))
    for separator in separators:
        if separator.encode() in rest:
            rows = list(lenient_rows(source, rest, separator))
            widths = Counter(len(cells) for cells in rows if any(cells[1:]))
            alike = max(widths.values(), default=0)
            if alike and alike >= max(min(2, len(rows)), len(rows) / 3):
                return separator
    return None


def _name(separator: str) -> str:
    return "tab" if separator == "\t" else repr(separator)
