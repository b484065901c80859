"""A whole chunk at once, through Polars, wherever the answer is sure to be that of `rows`."""

from contextlib import suppress
from typing import NamedTuple

import polars as pl

from mrjobs.formats.delimited.layout import Layout
from mrjobs.formats.delimited.structure import Outline, count_if_plain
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
        self._quoted = source.quote != "none"
        self._filler_row = f"0{layout.separator * (layout.usual_cells - 1)}\n".encode()
        # A cell in the last place of every row is the cheapest proof that no row is short.
        self._read_last = True
        self._plain = layout.usual_cells > 1  # Until a chunk has a quote, or an unusual row.
        # Parsing straight to numbers is three times as quick as parsing text and converting it.
        self._typed = {place for place, column in layout.columns.items() if column.is_plain_number}
        self._nulls: dict[str, str] = {}  # The NA spelling that a typed column was seen to use.

    def parse(self, data: bytes) -> Parsed | None:
        """None if the chunk has a fault, or anything else that needs a closer look."""
        comment = self._source.comment
        if comment and (data.startswith(comment) or b"\n" + comment in data):
            return None
        # Padding hides an opening quote from Polars, and is kept inside one.
        if self._layout.padded and b'"' in data:
            return None
        if self._plain and (frame := self._parse_plain(data)) is not None:
            return Parsed(frame, len(data), frame.height)
        self._plain = False
        outline = Outline.of(data, self._layout.separator, quoted=self._quoted)
        if outline and self._layout.doubts_quotes and outline.may_hide_rows("\t"):
            return None
        try:
            if outline and (frame := self._parse_rows(outline)) is not None:
                return Parsed(frame, min(len(outline.data), len(data)), outline.lines)
        except REFUSALS:
            pass
        return None

    def _parse_plain(self, data: bytes) -> pl.DataFrame | None:
        """If every line turns out to be a full row, counting separators is all the proof needed."""
        separators = count_if_plain(data, self._layout.separator, quoted=self._quoted)
        rows, rest = divmod(separators, len(self._keys) - 1)
        if rows and not rest:
            with suppress(*REFUSALS):
                frame, cells = self._read(data, rows, quoted=False)
                return frame if _is_filled(cells[self._keys[-1]]) else None
        return None

    def _parse_rows(self, outline: Outline) -> pl.DataFrame | None:
        width = len(self._keys)
        frame = None
        if self._read_last and outline.adds_up(width):
            frame, cells = self._read(outline.data, outline.rows)
            if _is_filled(cells[self._keys[-1]]):
                return frame
            self._read_last = width - 1 in self._layout.columns
        data, rows = outline.without_blank_rows(width, self._layout.blank) or (b"", 0)
        if not rows:
            return None
        return frame if frame is not None and rows == outline.rows else self._read(data, rows)[0]

    def _read(
        self, data: bytes, rows: int, *, quoted: bool = True
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The columns to read, converted; and their cells as parsed."""
        quote = '"' if quoted and self._quoted else None  # Looking for none is quicker.
        data = self._source.as_utf8(data)
        typed = frozenset(self._typed)
        try:
            cells = self._read_cells(data, typed, quote)
        except pl.exceptions.ComputeError:
            if not typed:
                raise
            typed = frozenset()
            cells = self._read_cells(data, typed, quote)
        if cells.height != rows:
            raise ValueError("Polars sees other rows")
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

    def _read_cells(self, data: bytes, typed: frozenset[int], quote: str | None) -> pl.DataFrame:
        columns = self._layout.columns
        schema = dict.fromkeys(self._keys, DTYPES[str])
        schema.update((self._keys[place], DTYPES[columns[place].kind]) for place in typed)
        last = [len(schema) - 1] if self._read_last else []
        places = sorted({*columns, *self._spare, *last})
        data, added = shielded(data, self._filler_row)
        return pl.read_csv(
            data,
            has_header=False,
            separator=self._layout.separator,
            quote_char=quote,
            schema=schema,
            columns=places if len(places) < len(schema) else None,
            null_values=self._nulls if typed and self._nulls else None,
            empty_string_is_null=False,
        ).slice(added)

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
