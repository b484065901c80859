"""A short digest of any contender's answer, so that answers of any size can be compared."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple


class Digest(NamedTuple):
    exact: list[int]
    close: list[float]  # Sums of floats, which depend on the order of adding.

    def agrees_with(self, other: "Digest") -> bool:
        return (self.exact, len(self.close)) == (other.exact, len(other.close)) and all(
            math.isclose(a, b, rel_tol=1e-9) for a, b in zip(self.close, other.close, strict=True)
        )


class Reported(NamedTuple):
    """From a contender whose own clock is kinder to it than ours would be."""

    seconds: float
    digest: Digest | None


def digest(answer: Any) -> Digest:
    """Of a dict, a list of pairs, a table whose first column is the key, a matrix or a file."""
    if isinstance(answer, Path):
        return _of_file(answer)
    if isinstance(answer, Mapping):
        return _of_rows(answer.items())
    if isinstance(answer, list):
        return _of_rows(answer)
    if hasattr(answer, "itertuples"):  # pandas
        return _of_rows(answer.itertuples(index=False))
    if hasattr(answer, "columns"):  # Polars or Arrow
        import polars as pl

        return _of_rows(pl.DataFrame(answer).iter_rows())
    return _of_matrix(answer)


def _cells(value: Any) -> Iterator[Any]:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _cells(item)
    else:
        yield value


def _of_rows(rows: Iterable[Any]) -> Digest:
    count = checksum = 0
    sums: dict[int, list[float]] = defaultdict(list)
    for row in rows:
        cells = list(_cells(row))
        mark = zlib.crc32(repr([cell for cell in cells if not isinstance(cell, float)]).encode())
        count, checksum = count + 1, checksum + mark
        for position, cell in enumerate(cells):
            if isinstance(cell, float):
                # Weighted by its row, so that a value under the wrong key shows.
                sums[position].append(cell * (1 + mark / 2**32))
    return Digest([count, checksum], [math.fsum(sums[position]) for position in sorted(sums)])


def _of_matrix(matrix: Any) -> Digest:
    import numpy as np

    rows, columns = matrix.shape
    by_row = matrix @ np.arange(1.0, columns + 1)
    return Digest([rows, columns], [float(matrix.sum()), float(by_row @ np.arange(1.0, rows + 1))])


def _of_file(path: Path) -> Digest:
    """Parquet, with a whole number and a float in each row."""
    import polars as pl

    key, value = pl.read_parquet(path).get_columns()
    return Digest([len(key), int(key.sum())], [float(value.sum()), float((key * value).sum())])
