"""Checks, at the speed of NumPy, that a chunk is CSV so regular that Polars reads it rightly.

Polars pads short rows, ignores the excess of long ones when it reads only some columns, and
makes a row of every blank line. To keep the checks far cheaper than the parse, a set of
positions is a bitmap: bit i of word w stands for byte 64w + i.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mrjobs.limits import KB

Bytes = NDArray[np.uint8]
Bitmap = NDArray[np.uint64]
Offsets = NDArray[np.intp]
Flags = NDArray[np.bool_]

_LF, _CR, _QUOTE = b'\n\r"'
_CACHED_BYTES = 256 * KB


@dataclass(slots=True)
class Outline:
    """The whole rows at the start of a chunk: all of it, unless it ends inside quotes."""

    data: bytes
    lines: int
    rows: int
    separators: Bitmap  # These two leave out what is inside quotes.
    row_ends: Bitmap

    @classmethod
    def of(cls, data: bytes, separator: str, *, quoted: bool = True) -> Self | None:
        """None if there is a stray quote or carriage return, or no whole row."""
        data = data if data.endswith(b"\n") else data + b"\n"
        rare = [byte for byte in ((_CR, _QUOTE) if quoted else (_CR,)) if byte in data]
        found = _find(data, [ord(separator), _LF, *rare])
        separators, line_ends = found[ord(separator)], found[_LF]
        if _CR in found and (_after(found[_CR]) & ~line_ends).any():
            return None
        if _QUOTE not in found:
            lines = _count(line_ends)
            return cls(data, lines, lines, separators, line_ends)
        inside = _inside(found[_QUOTE], np.bitwise_or.reduce(list(found.values())))
        if inside is None or not (row_ends := line_ends & ~inside).any():
            return None
        word = int(np.flatnonzero(row_ends)[-1])
        size = 64 * word + int(row_ends[word]).bit_length()
        lines = _count(line_ends) - data.count(b"\n", size)
        return cls(
            data[:size], lines, _count(row_ends), _below(separators & ~inside, size), row_ends
        )

    def may_hide_rows(self, separator: str) -> bool:
        """Whether quotes enclose both a line break and a separator."""
        return self.lines > self.rows and self.data.count(ord(separator)) > _count(self.separators)

    def adds_up(self, width: int) -> bool:
        """Whether rows have this many cells on average. Then if none is short, none is long."""
        return _count(self.separators) == self.rows * (width - 1)

    def without_blank_rows(self, width: int, blank: bytes) -> tuple[bytes, int] | None:
        """The other rows and their number, or None unless each has exactly `width` cells."""
        chunk = np.frombuffer(self.data, np.uint8)
        bits = np.unpackbits(self.row_ends.view(np.uint8), bitorder="little")
        ends = np.flatnonzero(bits.view(np.bool_))
        starts = np.concatenate(([0], ends[:-1] + 1))
        ragged = np.diff(_count_before(self.separators, ends), prepend=0) != width - 1
        kept = ~self._blank_rows(chunk, starts, ends, blank)
        if (ragged & kept).any():
            return None
        if kept.all():
            return self.data, self.rows
        return chunk[np.repeat(kept, ends + 1 - starts)].tobytes(), int(np.count_nonzero(kept))

    def _blank_rows(self, chunk: Bytes, starts: Offsets, ends: Offsets, blank: bytes) -> Flags:
        is_blank = np.zeros(256, np.bool_)
        is_blank[list(blank)] = True
        found: Flags = is_blank.take(chunk.take(starts))
        suspects = np.flatnonzero(found)
        # Most rows that begin with an empty cell give themselves away in the middle.
        found[suspects] = is_blank[chunk[(starts[suspects] + ends[suspects]) // 2]]
        suspects = np.flatnonzero(found)
        bounds = zip(starts[suspects].tolist(), ends[suspects].tolist(), strict=True)
        found[suspects] = [not self.data[start:end].lstrip(blank) for start, end in bounds]
        return found


def count_if_plain(data: bytes, separator: str, *, quoted: bool) -> int:
    """How many separators there are; 0 if it takes an `Outline` to tell where the rows end."""
    if data[0] == _LF or data.endswith(b"\n\n"):
        return 0
    chunk, count = np.frombuffer(data, np.uint8), 0
    for start in range(0, len(data), _CACHED_BYTES):
        end = start + _CACHED_BYTES
        if data.find(_CR, start, end) >= 0 or (quoted and data.find(_QUOTE, start, end) >= 0):
            return 0
        count += int(np.count_nonzero(chunk[start:end] == ord(separator)))
    return count


def _find(data: bytes, wanted: list[int]) -> dict[int, Bitmap]:
    """Where each wanted byte is. Block by block, so that the data is fetched from memory once."""
    chunk = np.frombuffer(data, np.uint8)
    packed = {byte: np.zeros((len(data) + 63) // 64 * 8, np.uint8) for byte in wanted}
    for start in range(0, len(data), _CACHED_BYTES):
        block = chunk[start : start + _CACHED_BYTES]
        for byte, bitmap in packed.items():
            bits = np.packbits(block == byte, bitorder="little")
            bitmap[start // 8 : start // 8 + len(bits)] = bits
    return {byte: bitmap.view("<u8") for byte, bitmap in packed.items()}


def _inside(quotes: Bitmap, edges: Bitmap) -> Bitmap | None:
    """The bytes that follow an odd number of quotes, counting their own.

    That means inside a cell's quotes only if every quote opens a cell, closes one or is doubled,
    which is to say that it touches one of the `edges` on its outer side. If not, None.
    """
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    odd_so_far = np.bitwise_xor.accumulate(inside >> 63)
    inside[1:] ^= -odd_so_far[:-1]
    may_open = _after(edges)
    may_open[0] |= 1
    if (quotes & inside & ~may_open).any() or (_after(quotes & ~inside) & ~edges).any():
        return None
    return inside


def _after(bitmap: Bitmap) -> Bitmap:
    """Each position moved on by one byte."""
    moved: Bitmap = bitmap << np.uint64(1)
    moved[1:] |= bitmap[:-1] >> 63
    return moved


def _below(bitmap: Bitmap, size: int) -> Bitmap:
    bitmap[size // 64 + 1 :] = 0
    bitmap[size // 64 : size // 64 + 1] &= (1 << size % 64) - 1
    return bitmap


def _count(bitmap: Bitmap) -> int:
    return int(np.bitwise_count(bitmap).sum())


def _count_before(bitmap: Bitmap, positions: Offsets) -> Offsets:
    words = positions >> 6
    through_word = np.cumsum(np.bitwise_count(bitmap), dtype=np.intp).take(words)
    onward = bitmap.take(words) >> (positions & 63).view(np.uint64)
    counts: Offsets = through_word - np.bitwise_count(onward)
    return counts
