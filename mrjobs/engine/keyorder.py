"""The order of canonical keys.

Polars compares strings slowly, and NumPy's argsort takes five times as long as its sort. So a few
bytes of each key are packed into one number with the key's row, and those numbers are sorted.
"""

import numpy as np
import polars as pl

from mrjobs.engine.grouping import Groups, seem_distinct, stable_order
from mrjobs.engine.keybytes import KeyBytes

_FEW = 500  # So few keys are sorted sooner by Python.


def order(encoded: pl.Series) -> np.ndarray:
    """The positions that sort the keys, with equal keys left in their order."""
    if len(encoded) < _FEW or seem_distinct(encoded):
        return _order(encoded)
    groups = Groups.of(encoded)
    ranks = np.empty(groups.count, np.intp)
    ranks[_order(encoded[groups.firsts])] = np.arange(groups.count)
    return stable_order(ranks.take(groups.ids))


def changes(encoded: pl.Series) -> np.ndarray:
    """For each key but the first, whether it differs from the one before."""
    return (encoded.slice(1) != encoded.slice(0, len(encoded) - 1)).to_numpy()


def _order(encoded: pl.Series) -> np.ndarray:
    """Sorts on the first bytes, then the rows that still tie on the next, and so on."""
    if len(encoded) < _FEW:
        return _order_in_python(encoded)
    keys = KeyBytes(encoded)
    ties = _Ties(len(encoded))
    offset = 0
    while len(ties.rows) >= _FEW:
        if offset >= keys.shortest:
            # A key that has ended comes before those that go on, and a shorter one sooner.
            left = keys.sizes[ties.rows] - offset
            if (ended := left <= 0).any():
                ties.split((np.minimum(left, 1) + 8).astype(np.uint64), ended)
                continue
        offset += ties.split(keys.words(offset, ties.rows))
    positions = ties.positions
    positions[ties.places] = ties.rows[_order_in_python(encoded[ties.rows])]
    return positions


class _Ties:
    """An order in the making. `rows`, at `places` in it, are in runs that tie so far."""

    def __init__(self, count: int) -> None:
        self.positions = np.arange(count)
        self.places = self.rows = np.arange(count)
        self._starts = np.zeros(1, np.intp)  # Of the runs, among `rows`.

    def split(self, words: np.ndarray, settled: np.ndarray | None = None) -> int:
        """Sort each run on its `words`, as far as they fit. Returns how many bytes did.

        `settled` rows that still tie after this are equal, and are not looked at again.
        """
        differences = words[1:] ^ words[:-1]
        differences[self._starts[1:] - 1] = 0
        unlike = int(np.bitwise_or.reduce(differences)).bit_length()
        if not unlike and settled is None:
            return 8
        lengths = np.diff(self._starts, append=len(words))
        row_bits = int(lengths.max()).bit_length()
        used = min(unlike, 64 - row_bits - (len(lengths) - 1).bit_length())
        words >>= np.uint64(unlike - used)
        words &= np.uint64((1 << used) - 1)
        moves = self._sort(words, used, lengths, row_bits)
        with_next = words[1:] == words[:-1]
        self._move(moves, with_next if settled is None else with_next & ~settled.take(moves[1:]))
        return (64 - unlike + used) // 8

    def _sort(self, ranks: np.ndarray, bits: int, lengths: np.ndarray, row_bits: int) -> np.ndarray:
        """Sort `ranks` in place, with each one's run put above it. Returns where each came from."""
        within, starts = np.arange(len(ranks)), self._starts
        if len(lengths) > 1:
            ranks |= np.repeat(np.arange(len(lengths), dtype=np.uint64) << np.uint64(bits), lengths)
            within -= (starts := np.repeat(starts, lengths))
        ranks <<= np.uint64(row_bits)
        ranks |= within.view(np.uint64)
        ranks.sort()
        moves = np.bitwise_and(ranks.view(np.intp), (1 << row_bits) - 1, out=within)
        moves += starts
        ranks >>= np.uint64(row_bits)
        return moves

    def _move(self, moves: np.ndarray, with_next: np.ndarray) -> None:
        if self.rows is self.places:  # The first pass, where nothing has moved yet.
            rows = self.positions = moves
        else:
            rows = self.positions[self.places] = self.rows.take(moves)
        with_last = np.insert(with_next, 0, False)
        kept = np.flatnonzero(np.append(with_next, False) | with_last)
        self.places, self.rows = self.places.take(kept), rows.take(kept)
        self._starts = np.flatnonzero(~with_last.take(kept))


def _order_in_python(encoded: pl.Series) -> np.ndarray:
    listed = encoded.to_list()
    return np.array(sorted(range(len(listed)), key=listed.__getitem__), np.intp)
