"""One round of a job that has several."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

MISSING: Final[Any] = object()


@dataclass(frozen=True, kw_only=True)
class Step:
    """One map function and a reducer, for a script's `steps`.

    The first step reads the dataset. A later one reads the round before with
    `map_pair(key, value, emit)`; or reads the dataset again with any other map function, and finds
    the round before in `job.previous`.
    """

    mapper: Callable[..., object] | None = None
    map_line: Callable[..., object] | None = None
    map_record: Callable[..., object] | None = None
    map_batch: Callable[..., object] | None = None
    map_pair: Callable[..., object] | None = None
    reducer: Any = MISSING  # None means map only, so leaving it out must look different.
    combiner: Any = None
