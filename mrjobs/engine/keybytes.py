"""A column of canonical keys, eight bytes at a time, as numbers that NumPy can hash and sort."""

import numpy as np
import polars as pl
import xxhash

from mrjobs.protocol.work import BUCKETS

BUCKETING = 2
"""Changes whenever `buckets` does, so that output bucketed in another way is never mixed in."""

_PADDING = pl.Series([bytes(8)])
_KEEP = np.array([(1 << 64) - (1 << 8 * (8 - count)) for count in range(9)], np.uint64)
# One odd multiplier to each word of a short key. Longer keys are quicker through xxHash.
_FACTORS = [np.uint64(xxhash.xxh3_64_intdigest(bytes([place])) | 1) for place in range(8)]
_HALF = np.uint64(32)


class KeyBytes:
    def __init__(self, encoded: pl.Series) -> None:
        self.sizes = encoded.bin.size().to_numpy().astype(np.intp)
        self.shortest, self.longest = int(self.sizes.min()), int(self.sizes.max())
        lists = pl.concat([encoded, _PADDING], rechunk=False).cast(pl.List(pl.UInt8))
        self._flat = lists.explode(empty_as_null=False).to_numpy()
        # The word that starts at each byte.
        self._words = np.ndarray(len(self._flat) - 7, ">u8", self._flat, strides=(1,))
        self._starts = None if self.shortest == self.longest else self.sizes.cumsum() - self.sizes

    def records(self, layout: np.dtype) -> np.ndarray | None:
        """The keys as `layout`, if all have its size."""
        fits = self.shortest == self.longest == layout.itemsize
        return self._flat[: len(self.sizes) * self.longest].view(layout) if fits else None

    def words(self, offset: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The eight bytes at `offset` in some of the keys, with zeros past a key's end."""
        if self._starts is None:
            column = self._words[offset :: self.longest][: len(self.sizes)]
            words = column[rows].astype(np.uint64)
            words &= _KEEP[min(8, self.longest - offset)]
            return np.asarray(words)
        starts = self._starts[rows]
        if offset > self.shortest:
            starts = np.minimum(starts, len(self._words) - offset - 1)
        words = self._words[offset:][starts].astype(np.uint64)
        if offset + 8 > self.shortest:
            words &= _KEEP.take(self.sizes[rows] - offset, mode="clip")
        return np.asarray(words)


def buckets(encoded: pl.Series) -> np.ndarray:
    """Polars' own hash would be quicker, but may differ between the versions on two nodes."""
    is_long = encoded.bin.size() > 8 * len(_FACTORS)
    hashes: np.ndarray = np.empty(len(encoded), np.uint64)
    for chosen, hashed in ((is_long, _hash_each), (~is_long, _hash_words)):
        if chosen.all():
            hashes = hashed(encoded)
        elif chosen.any():
            hashes[chosen.to_numpy()] = hashed(encoded.filter(chosen))
    _stir(hashes, _FACTORS[0])
    hashes >>= _HALF
    hashes *= np.uint64(BUCKETS)
    hashes >>= _HALF
    return hashes.astype(np.uint16)


def _hash_each(encoded: pl.Series) -> np.ndarray:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded.to_list()), np.uint64, len(encoded))


def _hash_words(encoded: pl.Series) -> np.ndarray:
    """The zeros past a key's end add nothing, so its hash does not depend on the other keys."""
    keys = KeyBytes(encoded)
    hashes: np.ndarray = np.zeros(len(encoded), np.uint64)
    for offset, factor in zip(range(0, keys.longest, 8), _FACTORS, strict=False):
        _stir(words := keys.words(offset), factor)
        hashes += words
    return hashes


def _stir(words: np.ndarray, factor: np.uint64) -> None:
    """A product's high bits depend on all those below, so the high half is folded down first."""
    words ^= words >> _HALF
    words *= factor
