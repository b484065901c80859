"""The lines of one split, as bytes: where they begin and end, whatever format they hold."""

import codecs
import re
from collections.abc import Iterator
from typing import BinaryIO

from mrjobs import limits
from mrjobs.formats.faults import Faults, undecodable
from mrjobs.formats.kinds import compression_of, is_line_safe, is_utf8
from mrjobs.formats.streams import BLOCK_BYTES, UNTIL_END, ListedFile, decompress, transcode
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Piece, Span

HEAD_BYTES = 64 * limits.KB
"""Whatever is learnt about a whole file is learnt from this much of its top, by every split."""

# ASCII saved as UTF-16 is also valid UTF-8, so no decoder would refuse it.
_WIDE_TEXT = re.compile(rb"\xff\xfe|\xfe\xff|(?:[^\0]\0){2}|(?:\0[^\0]){2}")
# Only for the message: advice about encodings would have these read as gibberish.
_NOT_TEXT = {
    b"\x1f\x8b\x08": "gzip data; end its name in .gz",
    b"\xfd7zXZ\0": "xz data; end its name in .xz",
    b"\x28\xb5\x2f\xfd": "zstd data; end its name in .zst",
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, save it as CSV, or use mapper",
    b"PAR1\x15": "Parquet; add --read format=parquet",
}


class LineSource:
    """Hands out whole lines. It starts at the top of the file, and `enter` moves to the split.

    `lines` counts the lines consumed. Whoever calls `take` adds to it, since parsing them
    gives their number for nothing.
    """

    def __init__(self, file: BinaryIO, piece: Piece, read: ReadOptions, faults: Faults) -> None:
        self.faults = faults
        self.lines = 0
        self.offset = 0  # Of the next line; within the plain text, if the file is not that.
        self.encoding = read.encoding if is_line_safe(read.encoding) else "utf-8"
        if is_utf8(self.encoding):
            self.encoding = "utf-8"
        self.errors = read.errors
        self.comment = read.comment.encode(self.encoding, "replace") if read.comment else None
        self.quote = read.quote
        self._piece = piece
        self._read = read
        self._file = ListedFile(file, piece.file.path, piece.file.size)
        self._stream = self._open_stream()
        self._start = piece.start
        self._end = UNTIL_END if self._stream else piece.end
        self._size = UNTIL_END if self._stream else piece.file.size
        self._buffer = b""
        self._at = 0
        self._cr_ends_lines = False

    @property
    def span(self) -> Span:
        end = self._piece.end if self._stream else max(self._start, self.offset)
        return Span(self._start, end, self.lines)

    @property
    def progress(self) -> int:
        return self._file.position if self._stream else self.offset

    def open_top(self, *, allow_cr: bool = False) -> None:
        """Step over a byte-order mark. `allow_cr` accepts a file whose every line ends in CR."""
        whole = self._piece.start == 0 and self._end <= BLOCK_BYTES
        self._buffer = self._fetch(self._end if whole else HEAD_BYTES)
        while self._stream and len(self._buffer) < HEAD_BYTES and (more := self._fetch(0)):
            self._buffer += more
        for magic, what in _NOT_TEXT.items():
            if self._buffer.startswith(magic) and self.errors == "strict":
                raise self.faults.error(f"the file is not text but {what}")
        if _WIDE_TEXT.match(self._buffer) and self.encoding == "utf-8":
            raise self.faults.error("not valid utf-8; if it is UTF-16, add --read encoding=utf-16")
        if self._buffer.startswith(codecs.BOM_UTF8) and self.encoding == "utf-8":
            self._at = self.offset = len(codecs.BOM_UTF8)
            if self._piece.start == 0:  # The first line belongs to the first split, however small.
                self._end = max(self._end, min(self.offset + 1, self._size))
        if allow_cr and self._buffer.find(b"\n", 0, HEAD_BYTES) < 0:
            self._cr_ends_lines = self._buffer.find(b"\r", 0, HEAD_BYTES - 1) >= 0
            self._buffer = self._with_lf(self._buffer)

    def enter(self) -> bool:
        """Move to the split's first line, or stay if that has been passed. True if it guessed."""
        start = self._piece.start
        if start == 0:
            return False
        self.lines = 0
        guessing = start > self.offset and not self._piece.exact
        if start > self.offset:
            self.offset = start - guessing
            self._move_to(self.offset)
        if guessing:
            self._take(1)
        self._start = self.offset
        return guessing

    def start_later(self, skipped: int) -> None:
        """Revise the guess that `enter` made, by a number of bytes that ends a line."""
        self._take(skipped)
        self._start = self.offset

    def take(self, size: int) -> bytes:
        """About `size` bytes of the lines that begin in this split; none once it is finished."""
        size = min(size, self._end - self.offset)
        if size > BLOCK_BYTES and self._file.is_local and not (self._stream or self._cr_ends_lines):
            return self._take_uncopied(size)
        return self._take(size) if size > 0 else b""

    def take_line(self) -> bytes:
        """The next line, even beyond the split or the listed size: it finishes a record."""
        return self._take(1)

    def skip_lines(self, count: int) -> bytes:
        """Consume lines above the data, wherever the split ends. Returns the last."""
        line = b""
        for _ in range(count):
            if self.offset >= self._size or not (line := self._take(1)):
                break
            self.lines += 1
        return line

    def peek(self, size: int = HEAD_BYTES) -> bytes:
        """The next lines, wherever the split ends, without consuming them."""
        size = min(size, self._size - self.offset)
        if size <= 0:
            return b""
        if cut := self._buffer.find(b"\n", self._at + size - 1) + 1:
            return self._buffer[self._at : cut]
        data = self._take(size)
        self.give_back(data)
        return data

    def give_back(self, data: bytes) -> None:
        """Undo the taking of `data`, the last bytes taken."""
        self.offset -= len(data)
        if self._at >= len(data):
            self._at -= len(data)
        else:
            self._buffer, self._at = data + self._buffer[self._at :], 0

    def decode(self, data: bytes) -> str:
        return data.decode(self.encoding, self.errors)

    def describe(self, data: bytes) -> str:
        """A record as a message shows it, even if it does not decode."""
        text = data.decode(self.encoding, "backslashreplace")
        return text.removesuffix("\n").removesuffix("\r")

    def is_comment(self, line: bytes) -> bool:
        return self.comment is not None and line.startswith(self.comment)

    def as_utf8(self, data: bytes) -> bytes:
        """For Polars, which checks UTF-8 itself."""
        if self.encoding == "utf-8" and self.errors == "strict":
            return data
        return self.decode(data).encode()

    def refuse_long(self, what: str, line: int, data: bytes) -> Exception:
        message = f"the {what} is longer than the limit of {limits.RECORD_BYTES // limits.MB} MB"
        return self.faults.error(message, line, self.describe(data[: limits.KB]))

    def _take(self, least: int) -> bytes:
        """At least this many bytes, unless the file ends first, and on to the end of a line."""
        parts = []
        while True:
            buffer, at = self._buffer, self._at
            cut = buffer.find(b"\n", at + max(least - 1, 0)) + 1
            self._at = cut or len(buffer)
            parts.append(memoryview(buffer)[at : self._at])
            least -= self._at - at
            if cut or -least > limits.RECORD_BYTES:
                break
            self._buffer, self._at = self._with_lf(self._fetch(least)), 0
            if not self._buffer:
                break
        data = b"".join(parts)
        self.offset += len(data)
        if len(data) > limits.RECORD_BYTES:
            self._check_last_line(data)
        return data

    def _take_uncopied(self, least: int) -> bytes:
        """As `_take`, but it looks for the line's end first, which saves copying megabytes."""
        self._move_to(self.offset + least - 1)
        rest = self._file.read(4 * limits.KB).find(b"\n")
        self._move_to(self.offset)
        if rest < 0:
            return self._take(least)
        self.offset += least + rest
        return self._file.read(least + rest)

    def _move_to(self, position: int) -> None:
        self._buffer, self._at = b"", 0
        self._file.move_to(position)

    def _check_last_line(self, data: bytes) -> None:
        begin = data.rfind(b"\n", 0, -1) + 1
        if len(data) - begin > limits.RECORD_BYTES:
            line = self.lines + data.count(b"\n", 0, begin) + 1
            raise self.refuse_long("line", line, data[begin : begin + limits.KB])

    def _fetch(self, wanted: int) -> bytes:
        if self._stream:
            try:
                return next(filter(None, self._stream), b"")
            except UnicodeError as error:
                raise self.faults.error(undecodable(error, self._read.encoding)) from None
        file = self._file
        if file.position >= file.size:
            return file.read_grown(HEAD_BYTES)
        # A read may be a round trip, so ask for plenty, but little that is beyond the split.
        ahead = min(BLOCK_BYTES, self._end - file.position) if self.offset else 0
        return file.read(max(wanted, ahead, 0) + HEAD_BYTES)

    def _with_lf(self, data: bytes) -> bytes:
        return data.replace(b"\r", b"\n") if self._cr_ends_lines else data

    def _open_stream(self) -> Iterator[bytes] | None:
        """The file's plain text, if its bytes are not that already."""
        file, read = self._file, self._read
        compression = compression_of(file.path)
        blocks = decompress(file, compression) if compression else None
        if is_line_safe(read.encoding):
            return blocks
        grown = None if compression else file
        return transcode(blocks or file.blocks(), read.encoding, read.errors, grown)
