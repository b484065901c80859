"""A whole chunk at once, through Polars, wherever the answer is sure to be that of `rows`."""

from typing import NamedTuple

import polars as pl

from mrjobs.formats.delimited.layout import Layout
from mrjobs.formats.delimited.structure import count_byte, has_lone_cr, regular_rows
from mrjobs.formats.series import DTYPES, REFUSALS, from_text, shielded
from mrjobs.formats.source import LineSource


class Parsed(NamedTuple):
    frame: pl.DataFrame
    size: int  # How much of the chunk it covers.
    lines: int


class BulkParser:
    """Parses the chunks of one split, and learns from each how to parse the next sooner."""

    def __init__(self, source: LineSource, layout: Layout) -> None:
        self._source = source
        self._layout = layout
        self._keys = [f"column_{place}" for place in range(layout.usual_cells)]
        self._spare = range(len(layout.names), layout.usual_cells)  # After trailing separators.
        # Parsing straight to numbers is three times as quick as parsing text and converting it.
        self._typed = {place for place, column in layout.columns.items() if column.is_plain_number}
        self._nulls: dict[str, str] = {}  # The NA spelling that a typed column was seen to use.
        self._hopeful = True

    def parse(self, data: bytes) -> Parsed | None:
        """None if the chunk has a fault, or anything else that needs a closer look."""
        comment = self._source.comment
        if comment and (data.startswith(comment) or b"\n" + comment in data):
            return None
        if has_lone_cr(data):
            return None
        try:
            if self._hopeful and b'"' not in data and (parsed := self._parse_unchecked(data)):
                return parsed
            return self._parse_checked(data)
        except REFUSALS:
            return None

    def _parse_unchecked(self, data: bytes) -> Parsed | None:
        """If no row lacks its last cell, and the separators add up, every row has its width."""
        last = len(self._keys) - 1
        self._hopeful = False
        try:
            frame, cells = self._read(data, last)
        except REFUSALS:
            return None
        separators = count_byte(data, ord(self._layout.separator))
        if separators != frame.height * last or not _is_filled(cells[self._keys[last]]):
            return None
        self._hopeful = True
        return Parsed(frame, len(data), frame.height)

    def _parse_checked(self, data: bytes) -> Parsed | None:
        # Padding hides an opening quote from Polars, and is kept inside one.
        if self._layout.padded and b'"' in data:
            return None
        regular = regular_rows(data, self._layout)
        if regular is None or not regular.rows:
            return None
        frame, _ = self._read(regular.data)
        return Parsed(frame, regular.size, regular.lines) if frame.height == regular.rows else None

    def _read(self, data: bytes, *also: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The columns to read, converted; and the cells as parsed, with those at `also`."""
        data = self._source.as_utf8(data)
        typed = frozenset(self._typed)
        try:
            cells = self._read_cells(data, typed, also)
        except pl.exceptions.ComputeError:
            if not typed:
                raise
            typed = frozenset()
            cells = self._read_cells(data, typed, also)
        for place in self._spare:
            if (cells[self._keys[place]] != "").any():
                raise ValueError("a cell follows the last column")
        columns = self._layout.columns
        if len(typed) == len(columns) == cells.width and list(columns) == sorted(columns):
            frame = cells.clone()  # No work a column, for matrices with thousands.
            frame.columns = [column.name for column in columns.values()]
            return frame, cells
        found = [self._convert(cells[self._keys[p]], p, typed=p in typed) for p in columns]
        return pl.DataFrame(found), cells

    def _read_cells(
        self, data: bytes, typed: frozenset[int], also: tuple[int, ...]
    ) -> pl.DataFrame:
        columns = self._layout.columns
        schema = dict.fromkeys(self._keys, DTYPES[str])
        schema.update((self._keys[place], DTYPES[columns[place].kind]) for place in typed)
        places = sorted({*columns, *self._spare, *also})
        data, added = shielded(data)
        return pl.read_csv(
            data,
            has_header=False,
            skip_lines=added,
            separator=self._layout.separator,
            schema=schema,
            columns=places if len(places) < len(schema) else None,
            null_values=self._nulls if typed and self._nulls else None,
            empty_string_is_null=False,
        )

    def _convert(self, cells: pl.Series, place: int, *, typed: bool) -> pl.Series:
        column = self._layout.columns[place]
        if not typed:
            if self._layout.padded:
                cells = cells.str.strip_chars_start(" ")
            cells, unusual = from_text(cells, column)
            if place in self._typed:
                self._learn(place, set(unusual) - {""})
        return cells.alias(column.name)

    def _learn(self, place: int, unusual: set[str]) -> None:
        """Keep a column typed if all that stops Polars is one spelling of a missing value."""
        column, key = self._layout.columns[place], self._keys[place]
        if key in self._nulls:
            unusual.add(self._nulls[key])
        if len(unusual) == 1 and unusual <= column.na and not column.na_is_nan:
            self._nulls[key] = unusual.pop()
        elif unusual:
            self._typed.remove(place)
            self._nulls.pop(key, None)


def _is_filled(cells: pl.Series) -> bool:
    """Whether every row has something here, so that none is short or blank."""
    if cells.has_nulls():
        return False
    return cells.dtype != pl.String or str(cells.min())[:1] > " "
