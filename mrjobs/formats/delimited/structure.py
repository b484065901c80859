"""Checks, at the speed of NumPy, that a chunk is CSV so regular that Polars reads it rightly.

Polars pads short rows, ignores the excess of long ones when it reads only some columns, and
makes a row of every blank line.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mrjobs.formats.delimited.layout import Layout

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.intp]

_LF, _CR, _QUOTE = b'\n\r"'


class Regular(NamedTuple):
    data: bytes  # Whole rows, all of the usual width, without the blank ones.
    rows: int
    size: int  # How much of the chunk that covers: all, unless it ends inside quotes.
    lines: int


def count_byte(data: bytes, byte: int) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == byte))


def has_lone_cr(data: bytes) -> bool:
    if b"\r" not in data:
        return False
    chunk = np.frombuffer(data, np.uint8)
    return data.endswith(b"\r") or bool(((chunk[:-1] == _CR) & (chunk[1:] != _LF)).any())


def regular_rows(data: bytes, layout: Layout) -> Regular | None:
    """None if the chunk has a stray quote or a row of another width, or no whole row."""
    chunk = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
    separator = ord(layout.separator)
    marks = _marks(chunk, separator, quoted=b'"' in data)
    if marks is None:
        return None
    row_ends = np.flatnonzero(chunk[marks] == _LF)
    if not len(row_ends):
        return None
    ends = marks[row_ends] + 1
    starts = np.concatenate(([0], ends[:-1]))
    kept = ~_blank_rows(data, chunk, starts, ends, layout.blank)
    if ((np.diff(row_ends, prepend=-1) != layout.usual_cells) & kept).any():
        return None
    chunk = chunk[: ends[-1]]
    lines = int(np.count_nonzero(chunk == _LF))
    rows = int(np.count_nonzero(kept))
    size = min(len(chunk), len(data))
    if rows < len(kept):
        return Regular(chunk[np.repeat(kept, ends - starts)].tobytes(), rows, size, lines)
    return Regular(data[:size], rows, size, lines)


def _marks(chunk: Bytes, separator: int, *, quoted: bool) -> Offsets | None:
    """Where the separators and line ends outside quotes are."""
    wanted = (chunk == separator) | (chunk == _LF)
    if not quoted:
        return np.flatnonzero(wanted)
    marks = np.flatnonzero(wanted | (chunk == _QUOTE))
    is_quote = chunk[marks] == _QUOTE
    quotes = marks[is_quote]
    # Counting quotes tells inside from outside only if each opens a cell, closes one or is
    # doubled. Before the first byte comes, by wrapping round, the final line feed.
    edges = _table(bytes((separator, _LF, _CR, _QUOTE)))
    if not (edges[chunk[quotes[0::2] - 1]].all() and edges[chunk[quotes[1::2] + 1]].all()):
        return None
    outside: Offsets = marks[~(np.logical_xor.accumulate(is_quote) | is_quote)]
    return outside


def _blank_rows(
    data: bytes, chunk: Bytes, starts: Offsets, ends: Offsets, blank: bytes
) -> NDArray[np.bool_]:
    table = _table(blank)
    found: NDArray[np.bool_] = table[chunk[starts]]
    suspects = np.flatnonzero(found)
    # Most rows that begin with an empty cell give themselves away in the middle.
    found[suspects] = table[chunk[(starts[suspects] + ends[suspects]) // 2 - 1]]
    suspects = np.flatnonzero(found)
    bounds = zip(starts[suspects].tolist(), ends[suspects].tolist(), strict=True)
    found[suspects] = [not data[start:end].lstrip(blank) for start, end in bounds]
    return found


def _table(members: bytes) -> NDArray[np.bool_]:
    table = np.zeros(256, np.bool_)
    table[list(members)] = True
    return table
