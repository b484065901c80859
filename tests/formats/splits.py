"""Reading a whole file split by split, under the rule that the scheduler applies."""

import io
from dataclasses import dataclass, field

from mrjobs.errors import InputError
from mrjobs.formats.kinds import is_splittable
from mrjobs.formats.reader import SplitReader
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Piece


@dataclass
class Reading:
    """Line numbers are those of the whole file."""

    items: list = field(default_factory=list)
    lines: list = field(default_factory=list)
    texts: list = field(default_factory=list)
    bad: list = field(default_factory=list)
    schemas: list = field(default_factory=list)
    error: InputError | None = None
    reruns: int = 0

    def outcome(self):
        """All that must not depend on how the file was cut. `repr` tells 1 from 1.0, and NaN."""
        if self.error:
            return repr((str(self.error), self.error.record))
        return repr((self.items, self.lines, self.texts, [(str(e), e.record) for e in self.bad]))


class CountingFile(io.BytesIO):
    reads = 0
    fetched = 0

    def read(self, size):
        data = super().read(size)
        self.reads += 1
        self.fetched += len(data)
        return data


def open_reader(
    file, name, size, start=0, end=None, *, exact=False, columns=None, on_bad=None, **read
):
    piece = Piece(DataFile(name, size, {}), "", start, size if end is None else end, 0, exact)
    return SplitReader(file, piece, ReadOptions(**read), columns, on_bad)


def read_file(
    data,
    name="t.csv",
    form="records",
    *,
    split=None,
    columns=None,
    lenient=False,
    listed=None,
    **read,
):
    size = len(data) if listed is None else listed
    if not split or not is_splittable(name, ReadOptions(**read), "map_line"):
        split = max(size, 1)
    whole, ended, above = Reading(), 0, 0

    def attempt(start, end, exact):
        part = Reading()
        on_bad = part.bad.append if lenient else None
        reader = open_reader(
            io.BytesIO(data),
            name,
            size,
            start,
            end,
            exact=exact,
            columns=columns,
            on_bad=on_bad,
            **read,
        )
        try:
            for batch in getattr(reader, form)():
                _collect(part, batch, above)
        except InputError as error:
            part.error = error
        return part, reader.span

    for start in range(0, max(size, 1), split):
        end = min(start + split, size)
        part, span = attempt(start, end, False)
        if span.start != ended:
            whole.reruns += 1
            part, span = attempt(ended, end, True)
            assert span.start == ended
        for error in filter(None, [*part.bad, part.error]):
            error.line += above if error.line else 0
        for name_ in ("items", "lines", "texts", "bad", "schemas"):
            getattr(whole, name_).extend(getattr(part, name_))
        if part.error:
            whole.error = part.error
            break
        ended, above = span.end, above + span.lines
    return whole


def _collect(part, batch, above):
    items = batch.data
    if not isinstance(items, list):
        part.schemas.append(items.schema)
        items = items.to_dicts()
    assert items
    part.items += items
    part.lines += [above + batch.line_of(index) for index in range(len(items))]
    part.texts += [batch.text_of(index) for index in range(len(items))]


def at_every_split(data, name="t.csv", form="records", **options):
    """The reading of the file, having checked that every split size gives the same."""
    data = data.encode() if isinstance(data, str) else data
    whole = read_file(data, name, form, **options)
    for split in range(1, len(data)):
        assert read_file(data, name, form, split=split, **options).outcome() == whole.outcome(), (
            split
        )
    return whole


def items(data, name="t.csv", form="records", **options):
    reading = at_every_split(data, name, form, **options)
    assert reading.error is None
    return reading.items


def table(data, name="t.csv", **options):
    """The rows as tuples, having checked that records and frames agree."""
    records = items(data, name, "records", **options)
    data = data.encode() if isinstance(data, str) else data
    for split in (None, 1):
        assert repr(read_file(data, name, "frames", split=split, **options).items) == repr(records)
    return [tuple(record.values()) for record in records]


def error_of(data, name="t.csv", form="records", **options):
    error = at_every_split(data, name, form, **options).error
    assert error is not None
    assert error.path == name
    return error
