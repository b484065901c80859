"""A chunk, a row at a time, through Python's `csv`: the definition of what a file holds."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise, repeat
from operator import itemgetter
from typing import Any

from mrjobs import limits
from mrjobs.formats.cells import Column
from mrjobs.formats.delimited.header import LITERAL_QUOTES, split_rows
from mrjobs.formats.delimited.layout import Layout
from mrjobs.formats.faults import AmbiguousValue, undecodable
from mrjobs.formats.source import LineSource

csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))

Extent = tuple[int, int]
"""A row's place in a chunk's lines: from the first, up to the second."""

_CSV_ERRORS = {
    "unexpected end": f"a quote is opened and never closed. {LITERAL_QUOTES}",
    "field larger": f"a quote is opened and never closed. {LITERAL_QUOTES}",
    "expected after": (
        'text follows a closing quote; inside a quoted cell a quote is written "". '
        + LITERAL_QUOTES
    ),
    "new-line character": "a carriage return is in the middle of a row, outside quotes",
}
_TWO_READINGS = (
    "these lines are one row if quotes enclose cells, and a row each if quotes are ordinary text; "
    "say which with --read quote='\"' or --read quote=none"
)


class Rows:
    """The well-formed rows of one chunk. `more` gives the lines that finish the last."""

    def __init__(
        self, source: LineSource, layout: Layout, data: bytes, above: int, more: Callable[[], bytes]
    ) -> None:
        self.cells: list[list[str]] = []
        self._extents: list[Extent] = []
        self.lines = io.BytesIO(data).readlines()
        self.used = 0  # How many of `lines` the rows take.
        self._source = source
        self._layout = layout
        self._above = above
        self._more = more
        self._undecodable: UnicodeError | None = None
        self._first = 0  # Of the row being read.
        self._size = 0  # Of that row so far, once it has run past the lines at hand.
        if not self._split_plain(data):
            self._split()

    def line_of(self, index: int) -> int:
        return self._above + self._extents[index][0] + 1

    def text_of(self, index: int) -> str:
        return self._text(self._extents[index])

    def convert(self) -> dict[str, Sequence[Any]]:
        """The columns to read. Rows with a bad cell are reported and dropped."""
        columns = self._layout.columns
        try:
            return {
                column.name: column.parse_all(self._column(place))
                for place, column in columns.items()
            }
        except ValueError:
            bad = {i for place, column in columns.items() for i in self._bad_cells(place, column)}
        self.cells = [row for index, row in enumerate(self.cells) if index not in bad]
        self._extents = [extent for index, extent in enumerate(self._extents) if index not in bad]
        return self.convert()

    def _column(self, place: int) -> list[str]:
        return list(map(itemgetter(place), self.cells))

    def _bad_cells(self, place: int, column: Column) -> Iterator[int]:
        for index, cell in enumerate(self._column(place)):
            try:
                column.parse(cell)
            except ValueError as error:
                self._reject(self._extents[index], error)
                yield index

    def _split_plain(self, data: bytes) -> bool:
        """Read the chunk in one call, if each line turns out to be a row of the right width."""
        lines = self.lines
        if self._source.comment or not all(map(bytes.lstrip, lines, repeat(self._layout.blank))):
            return False
        try:
            cells = list(self._reader(self._source.decode(data).removesuffix("\n").split("\n")))
        except (csv.Error, UnicodeError):
            return False
        if len(cells) != len(lines) or set(map(len, cells)) != {len(self._layout.names)}:
            return False
        self.cells, self.used = cells, len(lines)
        self._extents = list(pairwise(range(len(lines) + 1)))
        return True

    def _split(self) -> None:
        lines, own = self.lines, len(self.lines)
        blank, comment, width = self._layout.blank, self._source.comment, len(self._layout.names)
        reader = self._reader(self._feed())
        while (first := self.used) < own:
            line = lines[first]
            if not line.lstrip(blank) or (comment and line.startswith(comment)):
                self.used += 1
                continue
            self._first, self._size = first, 0
            try:
                cells = next(reader)
            except csv.Error as error:
                # Where such a row ends is unknown. Giving up on its first line alone
                # keeps a stray quote from swallowing the good rows after it.
                self.used, self._undecodable, reader = first + 1, None, self._reader(self._feed())
                self._reject((first, self.used), _explain(error))
                continue
            extent = first, self.used
            if self.used > first + 1 and self._could_be_rows(extent):
                self._reject(extent, AmbiguousValue(_TWO_READINGS))
            elif (len(cells) == width and not self._undecodable) or self._check(cells, extent):
                self.cells.append(cells)
                self._extents.append(extent)

    def _reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return split_rows(self._source, lines, self._layout.separator, padded=self._layout.padded)

    def _could_be_rows(self, extent: Extent) -> bool:
        """Whether each line of a row would be a whole row too, were its quotes only text."""
        layout = self._layout
        return layout.doubts_quotes and all(
            len(layout.names) <= line.count(b"\t") + 1 <= layout.most_cells
            for line in self.lines[slice(*extent)]
            if line.strip()
        )

    def _feed(self) -> Iterator[str]:
        lines, encoding, errors = self.lines, self._source.encoding, self._source.errors
        while self.used < len(lines) or self._pull():
            line = lines[self.used]
            self.used += 1
            try:
                yield line.decode(encoding, errors)
            except UnicodeError as error:
                self._undecodable = error
                yield line.decode(encoding, "replace")

    def _pull(self) -> bool:
        """Add the next line from beyond the chunk, if there is one."""
        line = self._more()
        self._size = (self._size or sum(map(len, self.lines[self._first :]))) + len(line)
        if self._size > limits.RECORD_BYTES:
            what = "row, which may have a quote that is never closed,"
            number = self._above + self._first + 1
            raise self._source.refuse_long(what, number, self.lines[self._first])
        if line:
            self.lines.append(line)
        return bool(line)

    def _check(self, cells: list[str], extent: Extent) -> bool:
        """Whether a row that is out of the ordinary can be used. If not, it is reported."""
        layout, count = self._layout, len(cells)
        width = len(layout.names)
        if self._undecodable:
            self._reject(extent, undecodable(self._undecodable, self._source.encoding))
            self._undecodable = None
        elif width < count <= layout.most_cells and not "".join(cells[width:]).strip():
            return True
        else:
            self._reject(extent, _ragged(layout, count))
        return False

    def _reject(self, extent: Extent, cause: ValueError | str) -> None:
        self._source.faults.add(cause, self._above + extent[0] + 1, self._text(extent))

    def _text(self, extent: Extent) -> str:
        return self._source.describe(b"".join(self.lines[slice(*extent)]))


def _explain(error: csv.Error) -> str:
    return next((text for start, text in _CSV_ERRORS.items() if start in str(error)), str(error))


def _ragged(layout: Layout, count: int) -> str:
    width = len(layout.names)
    model = "the header names" if layout.has_header else "the first row has"
    message = f"the row has {count} {'cell' if count == 1 else 'cells'}, but {model} {width}"
    if count < width:
        return f"{message}: it ends before column {layout.names[count]!r}"
    if width == 1:
        declare = "" if layout.matrix else " or declare `columns`"
        return (
            f"{message}. If that is a title, add --read skip_rows=N{declare}; "
            "if the commas are decimal, add --read decimal=,"
        )
    return f"{message}: it goes on after column {layout.names[-1]!r}"
