"""Finding a file's separator and its first row, from the lines at its top."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from mrjobs.formats.columns import Columns, find_column
from mrjobs.formats.faults import show, undecodable
from mrjobs.formats.source import LineSource

HEADER_LINES = 200
"""How far down a header may be, not counting `skip_rows` and the blank lines at the top."""

_ROWS_TO_FIT = 20
_DECIMAL_COMMA = re.compile(rb'[^"\n]*\d,\d')


class FirstRow(NamedTuple):
    separator: str
    cells: list[str]
    end: int  # How many lines it and those above it take.


def lenient_rows(source: LineSource, head: bytes, separator: str) -> Iterator[list[str]]:
    """The rows that are not blank, as evidence. Their faults are reported when they are read."""
    lines = (
        line.decode(source.encoding, "replace")
        for line in io.BytesIO(head)
        if not source.is_comment(line)
    )
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=separator != " "):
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
    for row in _candidates(source, head, separators):
        lacking = _missing(source, row, columns)
        if not lacking:
            return row
        is_wider = row.end == closest.end and len(row.cells) > len(closest.cells)
        if not closest.end or len(lacking) < len(missing) or (lacking == missing and is_wider):
            closest, missing = row, lacking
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
        raise source.faults.error(message, source.lines + 1, source.describe(line))
    dividing = [row for row in rows if len(row.cells) > 1]
    if len(dividing) <= 1:
        return dividing[0] if dividing else rows[0]._replace(separator=separators[0])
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
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)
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


def _name(separator: str) -> str:
    return "tab" if separator == "\t" else repr(separator)
