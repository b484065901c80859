"""What a reader hands over: some records, and the way back to where each came from."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import setitem
from typing import Any, Generic, TypeVar

Data = TypeVar("Data")
Record = dict[str, Any]


@dataclass(slots=True)
class Batch(Generic[Data]):
    """Consecutive records. `line_of` and `text_of` take an index into `data`, and may be slow."""

    data: Data
    line_of: Callable[[int], int]  # From 1 at the start of the split.
    text_of: Callable[[int], str]
    offset: int  # How far into the file reading has got.

    def holding(self, data: Any) -> "Batch[Any]":
        """The same records in another shape."""
        return Batch(data, self.line_of, self.text_of, self.offset)


def to_records(columns: Mapping[str, Sequence[Any]]) -> list[Record]:
    """Columns as dicts. Filling them a column at a time keeps every loop inside the interpreter."""
    count = len(next(iter(columns.values())))
    records = list(map(dict.copy, repeat(dict.fromkeys(columns), count)))
    for name, values in columns.items():
        deque(map(setitem, records, repeat(name), values), maxlen=0)
    return records
