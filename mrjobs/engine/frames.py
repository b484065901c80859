"""Rows on their way between tasks: frames with these columns, and their bytes in a task file."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from mrjobs.engine import columns, keycolumns, taskfile

KEY = "key"  # In canonical form.
VALUE = "value"  # As `columns` holds them.
ORIGIN = "origin"  # What orders rows, where the key alone does not.
BUCKET = "bucket"


class Pairs(NamedTuple):
    """Columns of emitted pairs. `origins` says what each was made from: see `Buffer.mark`."""

    keys: pl.Series
    values: pl.Series
    origins: pl.Series | None = None
    canonical: bool = False  # Whether `keys` are already in canonical form.

    def canonical_keys(self) -> pl.Series:
        return self.keys if self.canonical else keycolumns.encode(self.keys)


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames end to end, whatever types their values have."""
    if len(frames) == 1:
        return frames[0]
    stacked = zip(*(frame.get_columns() for frame in frames), strict=True)
    return pl.DataFrame({parts[0].name: columns.concat(parts) for parts in stacked})


def slices(frame: pl.DataFrame, size: int) -> Iterator[pl.DataFrame]:
    """`frame` in pieces of about `size` bytes."""
    rows = max(1, len(frame) * size // max(1, columns.size(frame)))
    for start in range(0, len(frame), rows):
        piece = frame.slice(start, rows)
        if 1 < len(piece) < len(frame) and columns.size(piece) > 4 * size:
            yield from slices(piece, size)  # Its rows are much larger than the average.
        else:
            yield piece


def to_bytes(frame: pl.DataFrame) -> bytes:
    if len(frame) and any(map(_has_lists, frame.dtypes)):
        # To write a slice of lists, Polars would convert the elements of the whole column.
        frame = frame[np.arange(len(frame))]
    # The older Arrow layout is smaller, and does not depend on how the strings lay in memory.
    stream = io.BytesIO()
    frame.write_ipc_stream(stream, compat_level=pl.CompatLevel.oldest())
    return stream.getvalue()


def _has_lists(dtype: columns.DType) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_has_lists(field.dtype) for field in dtype.fields)
    return isinstance(dtype, pl.List)


def read(path: Path, chunk: taskfile.Chunk) -> pl.DataFrame:
    return pl.read_ipc_stream(taskfile.read_chunk(path, chunk))


class Pile:
    """Frames that wait until there are enough to be worth handling."""

    def __init__(self) -> None:
        self._frames: list[pl.DataFrame] = []
        self.size = 0

    def __len__(self) -> int:
        return len(self._frames)

    def add(self, frame: pl.DataFrame) -> None:
        self._frames.append(frame)
        self.size += columns.size(frame)

    def take(self) -> pl.DataFrame:
        frames, self._frames, self.size = self._frames, [], 0
        return stack(frames)
