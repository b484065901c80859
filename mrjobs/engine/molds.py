"""The form that a task's keys and values have had so far, and an `emit` written to fit it.

`emit` is the innermost loop of most jobs. One that is compiled for, say, a str and a pair of
numbers needs only a comparison and an append for each, and leaves lists that are already columns.
No text of the user's goes into its source: names and types are passed as its globals.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import repeat
from operator import is_
from types import CodeType, FunctionType
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from mrjobs.engine import columns, keys, packing

Emit = Callable[[Any, Any], None]

FIXED_SIZE: frozenset[type] = (keys.SCALARS | {timedelta, Decimal}) - {str, bytes}
_SHORT = 1000  # A buffer full of strings this long is still small, so they need no counting.

_EMIT = """
def emit(key, value):
    for _ in room:  # The cheapest countdown that Python has.
        {steps}
        return
    else:
        return no_room(key, value)
    misfit(key, value)
"""


class _Source:
    """Every check comes before the first append, so that a pair is kept whole or not at all."""

    def __init__(self) -> None:
        self.checks: list[str] = []
        self.appends: list[str] = []
        self.globals: dict[str, Any] = {}
        self.lists: list[list[Any]] = []

    def name(self, thing: object) -> str:
        name = f"given{len(self.globals)}"
        self.globals[name] = thing
        return name

    def refuse(self, condition: str) -> None:
        self.checks.append(f"if {condition}: break")

    def keep(self, expression: str) -> None:
        self.lists.append([])
        self.appends.append(f"{self.name(self.lists[-1])}.append({expression})")


class Mold(ABC):
    @abstractmethod
    def write(self, source: _Source, x: str) -> None:
        """Add the code that checks and keeps the variable `x`."""

    @abstractmethod
    def column(self, lists: Iterator[list[Any]], rows: int) -> pl.Series:
        """What that code kept, from as many of `lists` as it made."""


class Anything(Mold):
    """Fits all. What is not of a `safe` type goes through `capture`, which may refuse it."""

    def __init__(self, safe: frozenset[type], capture: Callable[[Any], Any]) -> None:
        self._safe = safe
        self._capture = capture

    def write(self, source: _Source, x: str) -> None:
        safe, capture = source.name(self._safe), source.name(self._capture)
        source.checks.append(f"{x}c = {x} if type({x}) in {safe} else {capture}({x})")
        source.keep(f"{x}c")

    def column(self, lists: Iterator[list[Any]], rows: int) -> pl.Series:
        return columns.from_python(next(lists))


class _Same(Mold):
    """Always one object, as in `emit(word, 1)`, so there is nothing to keep."""

    def __init__(self, value: object) -> None:
        self._value = value
        self._column = columns.from_python([value])

    def write(self, source: _Source, x: str) -> None:
        source.refuse(f"{x} is not {source.name(self._value)}")

    def column(self, lists: Iterator[list[Any]], rows: int) -> pl.Series:
        return self._column.new_from_index(0, rows)


class _Scalar(Mold):
    def __init__(self, kind: type, *, optional: bool, short: bool) -> None:
        self._kind = kind
        self._optional = optional
        self._short = short

    def write(self, source: _Source, x: str) -> None:
        wrong = f"type({x}) is not {source.name(self._kind)}"
        wrong += f" or len({x}) > {_SHORT}" if self._short else ""
        source.refuse(f"({wrong}) and {x} is not None" if self._optional else wrong)
        source.keep(x)

    def column(self, lists: Iterator[list[Any]], rows: int) -> pl.Series:
        return columns.from_python(next(lists), {self._kind})


class _Items(Mold):
    """A tuple, or with `names` a dict that has those, in that order."""

    def __init__(self, items: list[Mold], names: tuple[str, ...] = ()) -> None:
        self._items = items
        self._names = names

    def write(self, source: _Source, x: str) -> None:
        variables = [f"{x}_{place}" for place in range(len(self._items))]
        if self._names:
            source.refuse(f"type({x}) is not dict or tuple({x}) != {source.name(self._names)}")
        else:
            source.refuse(f"type({x}) is not tuple or len({x}) != {len(variables)}")
        source.checks.append(f"{', '.join(variables)}, = {x}{'.values()' if self._names else ''}")
        for item, variable in zip(self._items, variables, strict=True):
            item.write(source, variable)

    def column(self, lists: Iterator[list[Any]], rows: int) -> pl.Series:
        parts = [item.column(lists, rows) for item in self._items]
        if self._names:
            return columns.record(dict(zip(self._names, parts, strict=True)))
        return columns.tuples(parts)


class _Vector(Mold):
    """A small NumPy array, always of one dtype and shape."""

    def __init__(self, dtype: np.dtype, shape: tuple[int, ...]) -> None:
        self._dtype = dtype
        self._shape = shape

    def write(self, source: _Source, x: str) -> None:
        array, dtype, shape = map(source.name, (np.ndarray, self._dtype, self._shape))
        source.refuse(f"type({x}) is not {array} or {x}.shape != {shape}")
        source.refuse(f"{x}.dtype is not {dtype} and {x}.dtype != {dtype}")
        source.keep(f"{x}.tobytes()")

    def column(self, lists: Iterator[list[Any]], rows: int) -> pl.Series:
        head = pl.Series([packing.array_head(self._dtype, self._shape)])
        return columns.of_packed(head + pl.Series(next(lists), dtype=pl.Binary))


def of_keys(column: pl.Series, anything: Anything) -> Mold:
    return _of_column(column, anything, counted=False)


def of_values(column: pl.Series, values: list[Any], anything: Anything) -> Mold:
    """`values` are the objects that `column` was made of."""
    if type(values[0]) in FIXED_SIZE and all(map(is_, values, repeat(values[0]))):
        return _Same(values[0])
    return _of_column(column, anything, counted=True)


def _of_column(column: pl.Series, anything: Anything, *, counted: bool) -> Mold:
    """If sizes are `counted`, long strings must go to `anything`, which counts them."""
    if kind := columns.python_type(column.dtype):
        short = counted and kind in (str, bytes)
        if short and cast(int, column.cast(pl.Binary).bin.size().max() or 0) > _SHORT:
            return anything
        return _Scalar(kind, optional=column.has_nulls(), short=short)
    if columns.is_tuple(column.dtype) or columns.is_record(column.dtype):
        fields = columns.fields(column)
        items = [_of_column(part, anything, counted=counted) for part in fields.values()]
        return _Items(items, tuple(fields) if columns.is_record(column.dtype) else ())
    if (vectors := columns.stacked_arrays(column)) is not None:
        return _Vector(vectors.dtype, vectors.shape[1:])
    return anything


class Compiled(NamedTuple):
    """`emit` finds `room`, `no_room` and `misfit` in `globals`, where its owner must put them."""

    emit: Emit
    globals: dict[str, Any]
    lists: list[list[Any]]
    key: Mold
    value: Mold

    def columns(self) -> tuple[pl.Series, pl.Series]:
        lists, rows = iter(self.lists), len(self.lists[0])
        return self.key.column(lists, rows), self.value.column(lists, rows)


def compile_emit(key: Mold, value: Mold) -> Compiled:
    source = _Source()
    key.write(source, "key")
    value.write(source, "value")
    # Python tunes a code object to one set of globals, so each `emit` gets a copy.
    code = _code("\n        ".join(source.checks + source.appends)).replace()
    return Compiled(FunctionType(code, source.globals), source.globals, source.lists, key, value)


@lru_cache(maxsize=256)
def _code(steps: str) -> CodeType:
    module = compile(_EMIT.format(steps=steps), "<emit>", "exec")
    return next(constant for constant in module.co_consts if isinstance(constant, CodeType))
