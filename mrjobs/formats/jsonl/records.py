"""Walking one split of a JSON Lines file, and its records as dicts."""

import io
from collections.abc import Callable, Iterator
from datetime import date, datetime
from itertools import islice
from typing import Any

import msgspec

from mrjobs import limits
from mrjobs.formats import sizes
from mrjobs.formats.batch import Batch, Record, to_records
from mrjobs.formats.cells import EVIDENCE_ROWS, Column, learn_spellings
from mrjobs.formats.columns import Columns, find_column, fold, is_optional, lacking
from mrjobs.formats.jsonl.decoding import (
    INT64,
    any_too_deep,
    decode_columns,
    decode_objects,
    parse_object,
)
from mrjobs.formats.source import HEAD_BYTES, LineSource
from mrjobs.formats.text import Lines, split_lines
from mrjobs.formats.values import coerce
from mrjobs.protocol.spec import ReadOptions

SCHEMA_BYTES = 1 * limits.MB
"""A file's keys, and the types of those not declared, are learnt from this much of its top."""

# How a declared type is usually stored. Anything else goes the slow way, through `coerce`.
_STORED: dict[type, Any] = {
    **dict.fromkeys((str, date, datetime), str | None),
    int: INT64 | None,
    float: float | None,
    bool: bool | None,
    object: Any,
}


class JsonLines:
    """One split. With declared columns a record has just those, and None for any it lacks."""

    def __init__(self, source: LineSource, read: ReadOptions, columns: Columns | None) -> None:
        self.source = source
        self.read = read
        self.declared = columns
        self.columns: dict[str, Column] = {}  # The declared ones, by their key in this file.
        self._head = b""

    def records(self) -> Iterator[Batch[list[Record]]]:
        self.enter(HEAD_BYTES if self.declared else 0)
        for lines in self.chunks(sizes.RECORD_BYTES):
            records = self._decode_all(lines.texts)
            if records is None:
                lines, records = self.parse_each(lines, self.parse)
            self.source.faults.report()
            if records:
                yield lines.batch(self.source).holding(records)

    def enter(self, head_bytes: int) -> None:
        """Learn what the top of the file has to tell, then move to the split."""
        source = self.source
        source.open_top(allow_cr=True)
        source.skip_lines(self.read.skip_rows)
        self._head = source.peek(head_bytes)
        if self.declared:
            self.columns = self._match(self.declared)
            self._learn()
        source.enter()

    def head(self, size: int = HEAD_BYTES) -> Iterator[Record]:
        """The good records that begin in the file's first `size` bytes."""
        lines = io.BytesIO(self._head)
        while lines.tell() < size and (line := lines.readline()):
            try:
                yield parse_object(self.source.decode(line))
            except ValueError:
                continue

    def chunks(self, size: int) -> Iterator[Lines]:
        while data := self.source.take(size):
            lines = split_lines(self.source, data, self.read.comment)
            if not all(map(str.strip, lines.texts)):
                lines = lines.only([i for i, text in enumerate(lines.texts) if text.strip()])
            yield lines

    def parse(self, text: str) -> Record:
        record = parse_object(text)
        return self._project(record) if self.columns else record

    def parse_each(
        self, lines: Lines, parse: Callable[[str], Record]
    ) -> tuple[Lines, list[Record]]:
        """The slow way, which notes each bad line and leaves it out."""
        good, records = [], []
        for index, text in enumerate(lines.texts):
            try:
                records.append(parse(text))
                good.append(index)
            except ValueError as error:
                self.source.faults.add(error, lines.numbers[index], text)
        return lines.only(good), records

    def _decode_all(self, texts: list[str]) -> list[Record] | None:
        """None if any line needs a closer look."""
        if any_too_deep(texts):
            return None
        try:
            if not self.columns:
                return decode_objects(texts)
            stored = tuple((key, _STORED[column.kind]) for key, column in self.columns.items())
            found = zip(self.columns.values(), decode_columns(texts, stored), strict=True)
            return to_records({column.name: _from_stored(each, column) for column, each in found})
        except (ValueError, msgspec.DecodeError):
            return None

    def _learn(self) -> None:
        """Dates are text in JSON, and numbers sometimes are, so their spelling matters here too."""
        first = next(self.head(), {})
        spelt = {
            key: column
            for key, column in self.columns.items()
            if column.kind in (date, datetime)
            or (column.kind in (int, float) and isinstance(first.get(key), str))
        }
        records = list(islice(self.head(), EVIDENCE_ROWS)) if spelt else []
        learn_spellings(
            (column, [record[key] for record in records if isinstance(record.get(key), str)])
            for key, column in spelt.items()
        )

    def _project(self, record: Record) -> Record:
        return {
            column.name: coerce(record.get(key), column) for key, column in self.columns.items()
        }

    def _match(self, declared: Columns) -> dict[str, Column]:
        """Each column's key: its name, or one at the file's top that differs only by `fold`."""
        seen = self._keys(declared, HEAD_BYTES)
        if self._absent(declared, seen):
            self._head = self.source.peek(SCHEMA_BYTES)
            seen = self._keys(declared, SCHEMA_BYTES)
            if seen and (absent := self._absent(declared, seen)):
                problem = f"no record in the first megabyte has the key {absent[0]!r}"
                raise self.source.faults.error(f"{problem}; {lacking(absent[0], seen)}")
        others = [key for key in seen if key not in declared]
        columns = {}
        for name, kind in declared.items():
            try:
                place = None if name in seen else find_column(name, others)
            except ValueError as error:
                raise self.source.faults.error(str(error)) from None
            columns[name if place is None else others.pop(place)] = Column.of(name, kind, self.read)
        return columns

    def _keys(self, declared: Columns, size: int) -> list[str]:
        """Those at the file's top, as far as the record by which all declared ones have come."""
        seen: dict[str, Any] = {}
        for record in self.head(size):
            seen |= record
            if seen.keys() >= declared.keys():
                break
        return list(seen)

    def _absent(self, declared: Columns, seen: list[str]) -> list[str]:
        folded = set(map(fold, seen))
        return [n for n in declared if fold(n) not in folded and not is_optional(n, self.read)]


def _from_stored(values: list[Any], column: Column) -> list[Any]:
    if column.kind in (date, datetime) or (column.kind is str and column.na):
        parsed = {value: coerce(value, column) for value in set(values)}
        return list(map(parsed.__getitem__, values))
    return values
