"""Lines of text: the records of a text file, and the raw material of JSON Lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mrjobs.formats import sizes
from mrjobs.formats.batch import Batch
from mrjobs.formats.faults import undecodable
from mrjobs.formats.source import LineSource
from mrjobs.protocol.spec import ReadOptions

if TYPE_CHECKING:
    import polars as pl


@dataclass(slots=True)
class Lines:
    texts: list[str]
    numbers: Sequence[int]

    def only(self, indexes: Sequence[int]) -> "Lines":
        return Lines([self.texts[i] for i in indexes], [self.numbers[i] for i in indexes])

    def batch(self, source: LineSource) -> Batch[list[str]]:
        return Batch(self.texts, self.numbers.__getitem__, self.texts.__getitem__, source.progress)


def read_lines(source: LineSource, read: ReadOptions) -> Iterator[Batch[list[str]]]:
    _enter(source, read)
    while data := source.take(sizes.LINE_BYTES):
        lines = split_lines(source, data, read.comment)
        source.faults.report()
        if lines.texts:
            yield lines.batch(source)


def read_frames(source: LineSource, read: ReadOptions) -> Iterator[Batch["pl.DataFrame"]]:
    from mrjobs.formats.series import line_frame, split_line_frame

    _enter(source, read)
    while data := source.take(sizes.FRAME_BYTES):
        plain = len(data) >= sizes.SMALL_BYTES and not read.comment and not data.endswith(b"\r")
        frame = split_line_frame(source, data) if plain else None
        if frame is not None:
            numbers = _count(source, frame.height)
            yield Batch(frame, numbers.__getitem__, frame["line"].__getitem__, source.progress)
            continue
        lines = split_lines(source, data, read.comment)
        source.faults.report()
        if lines.texts:
            yield lines.batch(source).holding(line_frame(lines.texts))


def split_lines(source: LineSource, data: bytes, comment: str | None) -> Lines:
    """Decode and count lines just taken. Comments and lines that do not decode are left out."""
    try:
        texts = _split(source.decode(data))
        lines = Lines(texts, _count(source, len(texts)))
    except UnicodeError:
        lines = _decode_each(source, data)
    if comment:
        return lines.only([i for i, text in enumerate(lines.texts) if not text.startswith(comment)])
    return lines


def _enter(source: LineSource, read: ReadOptions) -> None:
    if source.span.start == 0 or read.skip_rows or read.header:
        source.open_top()
        source.skip_lines(read.skip_rows)
        while read.header and source.is_comment(source.skip_lines(1)):
            pass
    source.enter()


def _split(text: str) -> list[str]:
    # Not `splitlines`, which also breaks at form feeds, U+2028 and the like.
    texts = (text.replace("\r\n", "\n") if "\r" in text else text).split("\n")
    if not texts[-1]:
        texts.pop()
    return texts


def _count(source: LineSource, count: int) -> range:
    source.lines += count
    return range(source.lines - count + 1, source.lines + 1)


def _decode_each(source: LineSource, data: bytes) -> Lines:
    raw = data.replace(b"\r\n", b"\n").removesuffix(b"\n").split(b"\n")
    texts, numbers = [], []
    for number, line in zip(_count(source, len(raw)), raw, strict=True):
        try:
            texts.append(source.decode(line))
            numbers.append(number)
        except UnicodeError as error:
            if not source.is_comment(line):
                cause = undecodable(error, source.encoding)
                source.faults.add(cause, number, source.describe(line))
    return Lines(texts, numbers)
