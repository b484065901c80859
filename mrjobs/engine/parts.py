"""Result parts: the sorted task files that a job ends with, written and read back as one."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct

from mrjobs.engine import frames, keycolumns, keys, merging, taskfile
from mrjobs.engine.budget import Budget
from mrjobs.engine.frames import KEY, ORIGIN, VALUE, Pairs
from mrjobs.engine.tables import kinds
from mrjobs.engine.tables.kinds import Kind
from mrjobs.errors import UsageError

_WINDOW_CHUNKS = 16


class About(Struct, array_like=True):
    """What a part says of its rows, so that a table's columns are known without reading them."""

    # By key; by the index of the piece they came from; or by the key that `map_pair` was given.
    order: Literal["key", "piece", "origin"] = "key"
    keyed: bool = False  # False if no row has a key.
    key: Kind = kinds.NULL
    value: Kind = kinds.NULL


class PartWriter:
    """Takes pairs that are already in order."""

    def __init__(self, writer: taskfile.Writer, budget: Budget, key_names: tuple[str, ...]) -> None:
        self._writer = writer
        self._budget = budget
        self._key_names = key_names
        self.about = About()

    def add(self, pairs: Pairs) -> None:
        rows = {KEY: pairs.canonical_keys(), VALUE: pairs.values}
        if pairs.origins is not None:
            rows[ORIGIN] = pairs.origins
            self.about.order = "origin" if pairs.origins.dtype == pl.Binary else "piece"
        self._describe(rows[KEY], pairs.values)
        for chunk in frames.slices(pl.DataFrame(rows), self._budget.chunk):
            first = chunk[KEY if pairs.origins is None else ORIGIN][0]
            self._writer.add(frames.to_bytes(chunk), len(chunk), first=first)

    def _describe(self, encoded: pl.Series, values: pl.Series) -> None:
        about = self.about
        about.value = kinds.join(about.value, kinds.of_column(values))
        if encoded[0] == keys.NO_KEY:
            return
        about.keyed = True
        about.key = kinds.join(about.key, kinds.of_column(keycolumns.decode(encoded)))
        width = len(self._key_names)
        if width > 1 and about.key != kinds.NULL and len(about.key.items) != width:
            odd = next(
                key
                for key in keycolumns.to_python(encoded)
                if key is not None and (type(key) is not tuple or len(key) != width)
            )
            raise UsageError(f"key_names has {width} names, but one key is {odd!r:.120}")


class _Part:
    def __init__(self, path: Path, ranks: Sequence[int]) -> None:
        index = taskfile.read_index(path)
        self.path = path
        self.chunks = index.chunks
        self.about = msgspec.convert(index.about, About)
        self._ranks = ranks
        self.firsts: list[Any] = [chunk.first for chunk in self.chunks]
        if self.about.order == "piece":
            self.firsts = [ranks[piece] for piece in self.firsts]

    def read(self, chunk: taskfile.Chunk) -> pl.DataFrame:
        rows = frames.read(self.path, chunk)
        if self.about.order == "piece":
            ranks = np.array(self._ranks, np.int64)[rows[ORIGIN].to_numpy()]
            rows.replace_column(2, pl.Series(ORIGIN, ranks))
        return rows


class Parts:
    """Several parts, each given with the ranks of its pieces."""

    def __init__(self, parts: Sequence[tuple[Path, Sequence[int]]]) -> None:
        self._parts = [part for part in (_Part(*given) for given in parts) if part.chunks]
        self.about = About()
        for part in self._parts:
            self.about = About(
                part.about.order,
                self.about.keyed or part.about.keyed,
                kinds.join(self.about.key, part.about.key),
                kinds.join(self.about.value, part.about.value),
            )
        self._by = KEY if self.about.order == "key" else ORIGIN

    def unordered(self) -> Iterator[pl.DataFrame]:
        return (part.read(chunk) for part in self._parts for chunk in part.chunks)

    def ordered(self, offset: int = 0, limit: int | None = None) -> Iterator[pl.DataFrame]:
        """The rows in the result's order, a window at a time."""
        runs, skipped = self._runs_near(offset)
        offset -= skipped
        # Each window costs some milliseconds whatever its size, but a page wants little.
        ahead = _WINDOW_CHUNKS // max(1, len(runs)) if limit is None else 1
        for window in merging.merge([run.joined(ahead) for run in runs], (self._by,)):
            count = sum(map(len, window))
            if offset < count and limit != 0:
                rows = self.sort(window).slice(offset, limit)
                yield rows
                limit = None if limit is None else limit - len(rows)
            if limit == 0:
                return
            offset = max(0, offset - count)

    def sort(self, pieces: list[pl.DataFrame]) -> pl.DataFrame:
        """Frames that are each in order, as one."""
        if len(pieces) == 1:
            return pieces[0]
        # Rows that tie are all from one part, so this keeps them as they were.
        return frames.stack(pieces).sort(self._by, maintain_order=True)

    def _runs_near(self, offset: int) -> tuple[list[merging.Run], int]:
        """Runs that leave out most of the first `offset` rows, and how many they do leave out."""
        start, before = None, 0
        places = [
            (first, chunk.rows)
            for part in self._parts
            for first, chunk in zip(part.firsts, part.chunks, strict=True)
        ]
        for first, rows in sorted(places) if offset else ():
            if before > offset:
                break
            # Only the chunks counted so far can hold rows that sort before `first`.
            start, before = first, before + rows
        cut = [self._run_from(part, start) for part in self._parts]
        return [run for run, _ in cut], sum(skipped for _, skipped in cut)

    def _run_from(self, part: _Part, start: Any) -> tuple[merging.Run, int]:
        count = 0 if start is None else bisect_left(part.firsts, start)
        reads: list[Any] = [partial(part.read, chunk) for chunk in part.chunks[count:]]
        if not count:
            return merging.Run((part.firsts[0],), reads), 0
        straddling = part.read(part.chunks[count - 1])
        cut = int(straddling[self._by].search_sorted(start, side="left"))
        skipped = sum(chunk.rows for chunk in part.chunks[: count - 1]) + cut
        return merging.Run((start,), [partial(straddling.slice, cut), *reads]), skipped
