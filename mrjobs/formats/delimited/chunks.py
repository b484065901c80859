"""Walking one split of a CSV file, a chunk at a time."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from mrjobs.formats import sizes
from mrjobs.formats.batch import Batch, Record, to_records
from mrjobs.formats.delimited.layout import Layout
from mrjobs.formats.delimited.rows import Rows
from mrjobs.formats.source import LineSource

if TYPE_CHECKING:
    import polars as pl

    from mrjobs.formats.delimited.bulk import BulkParser, Parsed

Values = dict[str, Sequence[Any]]


def read_records(source: LineSource, layout: Layout | None) -> Iterator[Batch[list[Record]]]:
    for batch in _chunks(source, layout, sizes.RECORD_BYTES):
        found = batch.data
        values = found if isinstance(found, dict) else found.to_dict(as_series=False)
        yield batch.holding(to_records(values))


def read_frames(source: LineSource, layout: Layout | None) -> Iterator[Batch["pl.DataFrame"]]:
    import polars as pl

    from mrjobs.formats.series import from_values

    for batch in _chunks(source, layout, sizes.FRAME_BYTES):
        found = batch.data
        if layout and isinstance(found, dict):
            columns = layout.columns.values()
            found = pl.DataFrame([from_values(c.name, found[c.name], c.kind) for c in columns])
        yield batch.holding(found)


def _chunks(
    source: LineSource, layout: Layout | None, size: int
) -> Iterator[Batch["pl.DataFrame | Values"]]:
    guessed = source.enter()
    if layout is None:
        return
    may_be_inside = guessed and source.quote != "none"
    if may_be_inside and (skipped := _rest_of_quoted_row(source.peek(), layout.separator)):
        source.start_later(skipped)
    size = min(max(size, sizes.BYTES_PER_COLUMN * layout.usual_cells), 8 * size)
    bulk: BulkParser | None = None
    while data := source.take(size):
        if len(data) >= sizes.SMALL_BYTES:
            bulk = bulk or _bulk_parser(source, layout)
            if parsed := bulk.parse(data):
                yield _bulk_batch(source, layout, data, parsed)
                continue
        rows = Rows(source, layout, data, source.lines, source.take_line)
        source.give_back(b"".join(rows.lines[rows.used :]))
        source.lines += rows.used
        values = rows.convert()
        source.faults.report()
        if rows.cells:
            yield Batch(values, rows.line_of, rows.text_of, source.progress)


def _bulk_parser(source: LineSource, layout: Layout) -> "BulkParser":
    from mrjobs.formats.delimited.bulk import BulkParser  # Small files never load Polars.

    return BulkParser(source, layout)


def _bulk_batch(source: LineSource, layout: Layout, data: bytes, parsed: "Parsed") -> Batch[Any]:
    source.give_back(data[parsed.size :])
    above = source.lines
    source.lines += parsed.lines
    # Where each row came from is worked out only if someone asks.
    rows = cache(lambda: Rows(source, layout, data[: parsed.size], above, bytes))
    return Batch(
        parsed.frame, lambda i: rows().line_of(i), lambda i: rows().text_of(i), source.progress
    )


def _rest_of_quoted_row(lines: bytes, separator: str) -> int:
    """If `lines` seem to begin inside quotes, how many bytes are left of that row; else 0.

    A quote between a separator and ordinary text most likely opens a cell, so an odd number of
    quotes before it means that one was open already. A wrong guess costs only a second run.
    """
    if b'"' not in lines:
        return 0
    edge = re.escape(separator.encode())
    opener = re.search(rb'(?<![^%b\n])"[^%b"\r\n]' % (edge, edge), lines)
    if opener is None or lines.count(b'"', 0, opener.start()) % 2 == 0:
        return 0
    end = quotes = 0
    while (start := end) < len(lines):
        end = lines.find(b"\n", start) + 1 or len(lines)
        quotes += lines.count(b'"', start, end)
        if quotes % 2:
            return end
    return 0
