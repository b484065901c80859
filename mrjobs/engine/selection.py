"""`emit.frame`: the keys and values that a script picks from a frame."""

from collections.abc import Callable

import polars as pl

from mrjobs.engine import columns, keys, packing
from mrjobs.engine.frames import Pairs

Selection = str | pl.Expr | list[str | pl.Expr] | tuple[str | pl.Expr, ...]


def frame_pairs(
    frame: pl.DataFrame, key: Selection | None, value: Selection | None, *, keyless: bool
) -> Pairs:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, pl.DataFrame):
        raise TypeError(f"emit.frame takes a Polars DataFrame, not a {type(frame).__name__}")
    if key is None and value is None and keyless:
        rows = columns.from_polars(frame.to_struct()) if frame.width else columns.nulls(0)
        return Pairs(pl.Series([keys.NO_KEY]).new_from_index(0, len(rows)), rows, canonical=True)
    if key is None or value is None:
        raise TypeError(
            'emit.frame needs key= and value=, as in emit.frame(df, key="city", value="amount"). '
            "Only a job with reducer = None may leave out both, to emit whole rows"
        )
    return Pairs(_select(frame, key, _key_column), _select(frame, value, columns.from_polars))


def _select(
    frame: pl.DataFrame, which: Selection, convert: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    if isinstance(which, list | tuple) and which:
        return columns.tuples([_select(frame, item, convert) for item in which])
    if isinstance(which, pl.Expr):
        return convert(frame.with_columns(which.alias("\x01")).get_column("\x01"))
    if not isinstance(which, str):
        raise TypeError(
            f"emit.frame takes a column's name, an expression or a list of them, not {which!r}. "
            "For a constant, use pl.lit(...)"
        )
    if which not in frame.columns:
        raise ValueError(f"emit.frame: no column {which!r}; the frame has {frame.columns}")
    return convert(frame.get_column(which))


def _key_column(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Decimal, pl.Duration, pl.Time, pl.Object):
        raise packing.Unsupported(
            f"a key cannot be a column of type {column.dtype}; for a tuple, list several columns"
        )
    return columns.from_polars(column)
