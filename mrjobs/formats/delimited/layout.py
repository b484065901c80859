"""What the top of a file says about all of it. Every split works out the same."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import islice, repeat
from operator import itemgetter

from mrjobs import limits
from mrjobs.formats.cells import EVIDENCE_ROWS, Column, learn_spellings, na_spellings
from mrjobs.formats.columns import Columns, find_column
from mrjobs.formats.delimited.header import (
    FirstRow,
    check_decodes,
    find_first_row,
    find_header,
    lenient_rows,
)
from mrjobs.formats.numbers import is_number
from mrjobs.formats.source import LineSource
from mrjobs.protocol.spec import ReadOptions

_SEPARATORS = ",;\t|"
_EXCEL_HINT = re.compile(rb'"?sep=([^\w"\r\n\x80-\xff])"?\r?\n', re.IGNORECASE)


@dataclass(slots=True)
class Layout:
    separator: str
    names: list[str]  # Of all the file's columns. A row has a cell for each,
    most_cells: int  # and up to this many if the rest are empty: trailing separators.
    usual_cells: int  # As the first row of data has.
    has_header: bool
    matrix: bool  # Every column is a number, and an empty row is a row.
    padded: bool  # Typed with a space after each separator.
    blank: bytes  # A line of nothing but these is not a row.
    doubts_quotes: bool  # Many tab-separated files quote nothing, and none says so.
    columns: dict[int, Column]  # Those to read, by their place in a row.


def read_layout(
    source: LineSource, read: ReadOptions, columns: Columns | None, *, tabs: bool, matrix: bool
) -> Layout | None:
    """Consume everything above the first row of data. None if the file has no rows at all."""
    source.open_top(allow_cr=True)
    source.skip_lines(read.skip_rows)
    by_name = columns is not None and read.header is not False
    separators = _separators(source, read, tabs=tabs, by_name=by_name)
    while (line := source.peek(1)) and (
        source.is_comment(line) or not line.strip(_blank(separators, matrix))
    ):
        source.skip_lines(1)
    if not line:
        return None
    head = source.peek()
    _check_width(source, head, separators)
    if columns and by_name:
        first = find_header(source, head, separators, columns)
    else:
        if matrix:  # No number holds a semicolon, tab or bar, but one may hold a comma.
            separators = [s for s in separators if s != "," and s.encode() in line] or separators
        first = find_first_row(source, head, separators, decimal_comma=read.decimal == ",")
        if matrix and not read.separator and read.header is None:
            _refuse_spaced(source, first)
    has_header = _is_header(first, read) if matrix else read.header is not False
    if has_header:
        line = _consume(source, first.end)
        head = source.peek()
    layout = _shape(source, first, line, head, has_header=has_header, matrix=matrix)
    wanted = _wanted(source, layout, columns)
    layout.columns = {place: Column.of(name, kind, read) for place, (name, kind) in wanted.items()}
    _learn(source, layout, head)
    return layout


def _separators(
    source: LineSource, read: ReadOptions, *, tabs: bool, by_name: bool
) -> Sequence[str]:
    """The candidates, likeliest first."""
    if hint := _EXCEL_HINT.fullmatch(source.peek(1)):
        source.skip_lines(1)
        return read.separator or hint[1].decode()
    if read.separator:
        return read.separator
    if tabs:
        return "\t,;|" if by_name else "\t"
    return ";,\t|" if read.decimal == "," else _SEPARATORS


def _check_width(source: LineSource, head: bytes, separators: Sequence[str]) -> None:
    """Only the last of these lines can be long enough to matter."""
    if len(head) >= limits.CSV_COLUMNS:
        last = head.rfind(b"\n", 0, -1) + 1
        if any(head.count(each.encode(), last) >= limits.CSV_COLUMNS for each in separators):
            message = f"the row has more cells than the limit of {limits.CSV_COLUMNS:,}"
            raise source.faults.error(message, source.lines + head.count(b"\n", 0, last) + 1)


def _blank(separators: Sequence[str], matrix: bool) -> bytes:
    """A spreadsheet saves an empty row as separators; in a matrix that is a row all the same."""
    if matrix:
        return b" \r\n" if "\t" in separators else b" \t\r\n"
    return b" \t\r\n" + "".join(separators).encode()


def _refuse_spaced(source: LineSource, first: FirstRow) -> None:
    """Numbers between spaces, as `numpy.savetxt` writes them, would pass for one column's name."""
    [cell, *others] = first.cells or [""]
    words = cell.split()
    if not others and len(words) > 1 and all(map(is_number, words)) and not is_number(cell):
        message = "the numbers are separated by spaces; add --read separator=' '"
        raise source.faults.error(message, source.lines + 1, cell)


def _is_header(first: FirstRow, read: ReadOptions) -> bool:
    if read.header is not None:
        return read.header
    cells = set(first.cells) - na_spellings(float, read) - {""}
    return bool(cells) and not any(map(is_number, cells))


def _consume(source: LineSource, lines: int) -> bytes:
    """Step over the header and all above it, and return its last line."""
    line = b""
    for _ in range(lines):
        check_decodes(source, source.peek(1))
        line = source.skip_lines(1)
    return line


def _shape(
    source: LineSource, first: FirstRow, line: bytes, head: bytes, *, has_header: bool, matrix: bool
) -> Layout:
    separator = first.separator
    names = list(first.cells) if has_header else [""] * len(first.cells)
    while has_header and len(names) > 1 and not names[-1]:
        names.pop()
    names = [name or number for name, number in zip(names, _numbered(names), strict=True)]
    usual = max(len(names), len(next(lenient_rows(source, head, separator), ())))
    spaced = line.count(separator.encode() + b" ")
    return Layout(
        separator=separator,
        names=names,
        most_cells=max(usual, len(first.cells)) if has_header else len(names),
        usual_cells=usual if has_header else len(names),
        has_header=has_header,
        matrix=matrix,
        padded=has_header and separator != " " and 0 < len(names) - 1 <= spaced,
        blank=_blank(separator, matrix),
        doubts_quotes=separator == "\t" and source.quote is None and len(names) > 1,
        columns={},
    )


def _numbered(names: Sequence[str]) -> list[str]:
    return [f"column_{number}" for number in range(1, len(names) + 1)]


def _wanted(
    source: LineSource, layout: Layout, columns: Columns | None
) -> dict[int, tuple[str, type]]:
    """The name and type of each column to read, by its place."""
    names = layout.names
    repeats = len(set(names)) < len(names)
    if layout.matrix:  # Its columns go by place, so only the frame needs their names to differ.
        return dict(enumerate(zip(_numbered(names) if repeats else names, repeat(float))))
    if columns is None:
        if repeats:
            name, count = Counter(names).most_common(1)[0]
            raise source.faults.error(
                f"{count} columns are named {name!r}; rename one, or declare the others in "
                "`columns`. For a file without a header add --read header=false",
                source.lines,
            )
        return {place: (name, str) for place, name in enumerate(names)}
    found = [find_column(name, names) for name in columns]
    places = [place for place in found if place is not None]
    if len(places) < len(columns):
        if len(columns) != len(names):
            raise source.faults.error(
                f"the file has {len(names)} columns and no header: declare them all, in order, "
                "or declare some by the names column_1, column_2 and so on",
                source.lines + 1,
            )
        places = list(range(len(names)))
    if len(set(places)) < len(places):
        raise source.faults.error("two declared columns match the same column of the file")
    return {
        place: (name, str if kind is object else kind)
        for place, (name, kind) in zip(places, columns.items(), strict=True)
    }


def _learn(source: LineSource, layout: Layout, head: bytes) -> None:
    kinds = {column.kind for column in layout.columns.values()}
    may_hold_commas = layout.separator != "," or b'"' in head
    if kinds & {date, datetime} or (may_hold_commas and kinds & {int, float}):
        found = islice(lenient_rows(source, head, layout.separator), EVIDENCE_ROWS)
        rows = [row for row in found if len(row) >= len(layout.names)]
        learn_spellings(
            ((column, map(itemgetter(place), rows)) for place, column in layout.columns.items()),
            assume_point=layout.separator != ";",
        )
