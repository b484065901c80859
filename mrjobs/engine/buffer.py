"""`emit`: captures pairs in two flat lists, and hands them on as columns every few thousand."""

import threading
from collections.abc import Callable, Iterator
from datetime import timedelta
from decimal import Decimal
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mrjobs.engine import columns, keycolumns, keys, packing
from mrjobs.engine.budget import Budget
from mrjobs.errors import UsageError

Selection = str | pl.Expr | list[str | pl.Expr] | tuple[str | pl.Expr, ...]

_FIXED_SIZE = (keys.SCALARS | {timedelta, Decimal}) - {str, bytes}
_SHORT = 1000  # A buffer full of strings this long is still small, so they need no counting.
_NOTHING = object()
_FIRST_ROWS = 1024  # Few, until a flush has shown how large the keys are.


class Pairs(NamedTuple):
    """Columns of emitted pairs. `origins` says what each was made from: see `Buffer.mark`."""

    keys: pl.Series
    values: pl.Series
    origins: pl.Series | None = None
    canonical: bool = False  # Whether `keys` are already in canonical form.

    def canonical_keys(self) -> pl.Series:
        return self.keys if self.canonical else keycolumns.encode(self.keys)


def capture(value: Any) -> Any:
    """`value` as it is now, out of reach of later changes. Raises `Unsupported` for other types."""
    return _capture(value)[0]


def _capture(value: Any) -> tuple[Any, int]:
    """Also gives the length of all the strings and bytes in it."""
    kind = type(value)
    if kind in _FIXED_SIZE:
        return value, 0
    if kind is str or kind is bytes:
        return value, len(value)
    if kind is tuple or (kind is dict and keys.SCALARS.issuperset(map(type, value))):
        size = 0
        for item in value if kind is tuple else value.values():
            if type(item) is str or type(item) is bytes:
                size += len(item)
            elif type(item) not in _FIXED_SIZE:
                break
        else:
            return (value if kind is tuple else value.copy()), size
    elif isinstance(value, np.generic):
        return _capture(packing.python_scalar(value))
    packed = packing.Packed(packing.pack(value))
    return packed, len(packed)


class Buffer:
    """Owns an `emit` function, which is the innermost loop of most jobs.

    `emit` does as little as it can while keys and values keep the types they last had. While every
    value is the same object, as in `emit(word, 1)`, it does not even store them.
    """

    __slots__ = (
        "_budget", "_bytes", "_closed", "_deliver", "_held", "_key_types", "_keyless", "_marks",
        "_value_types", "emit", "failure", "key_type", "keys", "limit", "repeated", "room",
        "value_type", "values",
    )  # fmt: skip

    def __init__(
        self,
        deliver: Callable[[Pairs], None],
        budget: Budget,
        *,
        held: bool = False,
        keyless: bool = False,
    ) -> None:
        """A `held` buffer flushes only when told to. `keyless` allows rows without a key."""
        self._deliver = deliver
        self._budget = budget
        self._held = held
        self._keyless = keyless
        self._closed = False
        self._marks = [(0, 0)]
        self.limit = min(_FIRST_ROWS, budget.buffer_rows)
        self.failure: BaseException | None = None
        self._reset()
        self.emit = self._make_emit()

    def _reset(self) -> None:
        self.keys: list[Any] = []
        self.values: list[Any] = []
        self.key_type: type | None = None
        self.value_type: type | None = None
        self.repeated: object = _NOTHING
        self.room: Iterator[None] = repeat(None) if self._held else repeat(None, self.limit - 1)
        self._key_types: set[type] = set()
        self._value_types: set[type] = set()
        self._marks = [(0, self._marks[-1][1])]
        self._bytes = 0

    def _make_emit(self) -> Any:
        def emit(key: Any, value: Any) -> None:
            if type(key) is not self.key_type:
                key = self._admit_key(key)
            if value is not self.repeated:
                if type(value) is not self.value_type:
                    value = self._admit_value(value)
                elif type(value) is tuple:
                    for item in value:
                        if type(item) not in _FIXED_SIZE and (
                            type(item) is not str or len(item) > _SHORT
                        ):
                            value = self._admit_value(value)
                            break
                elif type(value) is str and len(value) > _SHORT:
                    value = self._admit_value(value)
                self.values.append(value)
            self.keys.append(key)
            for _ in self.room:  # The cheapest countdown that Python has.
                return
            self.flush()

        emit.__qualname__ = "emit"
        emit.frame = self._emit_frame  # type: ignore[attr-defined]
        return emit

    def locked_emit(self) -> Any:
        """An `emit` that several threads may call."""
        lock = threading.Lock()

        def emit(key: Any, value: Any) -> None:
            with lock:
                self.emit(key, value)

        def frame(*arguments: Any, **named: Any) -> None:
            with lock:
                self._emit_frame(*arguments, **named)

        emit.__qualname__ = "emit"
        emit.frame = frame  # type: ignore[attr-defined]
        return emit

    def _admit_key(self, key: Any) -> Any:
        if type(key) is tuple and self._key_types:
            for item in key:
                if type(item) not in keys.SCALARS:
                    break
            else:
                self._key_types.add(tuple)
                return key
        self._check_open()
        key = keys.capture(key)
        self._key_types.add(type(key))
        if type(key) is not tuple:
            self.key_type = type(key)
        return key

    def _admit_value(self, value: Any) -> Any:
        value, size = _capture(value)
        kind = type(value)
        if self.repeated is not _NOTHING:
            self._spell_out()
        self._bytes += size
        if self._bytes > self._budget.buffer and not self._held:
            self.room = iter(())
        if kind in _FIXED_SIZE and not self._value_types:
            self.repeated = value
        elif kind in _FIXED_SIZE or kind is tuple or kind is str:
            self.value_type = kind
        self._value_types.add(kind)
        return value

    def _spell_out(self) -> None:
        self.values.extend(repeat(self.repeated, len(self.keys) - len(self.values)))
        self.repeated = _NOTHING

    def _check_open(self) -> None:
        if self._closed:
            raise UsageError("this emit belongs to a task that has ended; use the one passed in")

    def mark(self, origin: int) -> None:
        """Say what the next pairs are made from: a piece's index, or a row's."""
        if self._marks[-1][0] == len(self.keys):
            self._marks.pop()
        self._marks.append((len(self.keys), origin))

    def truncate(self, length: int) -> None:
        """Take back all but the first `length` pairs of a held buffer."""
        del self.keys[length:], self.values[length:]

    def flush_if_full(self) -> None:
        if len(self.keys) >= self.limit or self._bytes > self._budget.buffer:
            self.flush()

    def flush(self) -> None:
        if self.failure:
            raise self.failure
        if self.keys:
            self._send(self._take)

    def close(self) -> None:
        self.flush()
        self._closed = True
        self._reset()

    def _send(self, make: Callable[[], Pairs]) -> None:
        try:
            self._deliver(make())
        except BaseException as error:
            # The script may catch this, but pairs are lost, so the task must still fail.
            self.failure = error
            raise

    def _take(self) -> Pairs:
        count = len(self.keys)
        key_column = columns.from_python(self.keys, self._key_types)
        if self.repeated is _NOTHING:
            values = columns.from_python(self.values, self._value_types)
        else:
            values = columns.from_python([self.repeated]).new_from_index(0, count)
        starts, origins = zip(*self._marks, strict=True)
        origin_column = np.repeat(np.array(origins, np.uint32), np.diff([*starts, count]))
        fitting = self._budget.buffer * count // (columns.size(key_column) + columns.size(values))
        self.limit = max(1, min(fitting, self._budget.buffer_rows))
        self._reset()
        return Pairs(key_column, values, pl.Series(origin_column))

    def _emit_frame(
        self, frame: pl.DataFrame, key: Selection | None = None, value: Selection | None = None
    ) -> None:
        self._check_open()
        pairs = _frame_pairs(frame, key, value, keyless=self._keyless and not self._held)
        if self._held:
            # These rows may have to be taken back, which only the lists allow.
            for pair in zip(*map(columns.to_python, (pairs.keys, pairs.values)), strict=True):
                self.emit(*pair)
        elif len(pairs.keys):
            self.flush()
            origins = pl.Series([self._marks[-1][1]], dtype=pl.UInt32)
            self._send(lambda: pairs._replace(origins=origins.new_from_index(0, len(pairs.keys))))


def _frame_pairs(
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
