"""`emit`: captures pairs in flat lists, and hands them on as columns every few thousand."""

import threading
from collections.abc import Callable
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from mrjobs.engine import columns, keys, molds, packing
from mrjobs.engine.budget import Budget
from mrjobs.engine.frames import Pairs
from mrjobs.engine.molds import FIXED_SIZE
from mrjobs.engine.selection import Selection, frame_pairs
from mrjobs.errors import UsageError

_FIRST_ROWS = 1024  # Few, until a flush has shown what the pairs are like, and how large.
_MOST_MISFITS = 8  # Pairs that change their form more often than this have none.


def capture(value: Any) -> Any:
    """`value` as it is now, out of reach of later changes. Raises `Unsupported` for other types."""
    return _capture(value)[0]


def _capture(value: Any) -> tuple[Any, int]:
    """Also gives the length of all the strings and bytes in it."""
    kind = type(value)
    if kind in FIXED_SIZE:
        return value, 0
    if kind is str or kind is bytes:
        return value, len(value)
    if kind is tuple or (kind is dict and keys.SCALARS.issuperset(map(type, value))):
        size = 0
        for item in value if kind is tuple else value.values():
            if type(item) is str or type(item) is bytes:
                size += len(item)
            elif type(item) not in FIXED_SIZE:
                break
        else:
            return (value if kind is tuple else value.copy()), size
    elif isinstance(value, np.generic):
        return _capture(packing.python_scalar(value))
    packed = packing.Packed(packing.pack(value))
    return packed, len(packed)


class Buffer:
    """Owns `emit`, which it replaces with a quicker one when it has seen what form the pairs have.

    An earlier `emit` keeps working, by passing its pairs on to the present one.
    """

    emit: molds.Emit

    def __init__(
        self,
        deliver: Callable[[Pairs], None],
        budget: Budget,
        *,
        held: bool = False,
        keyless: bool = False,
    ) -> None:
        """A `held` buffer flushes only when told to. `keyless` allows rows without a key."""
        self.failure: BaseException | None = None
        self._deliver = deliver
        self._budget = budget
        self._held = held
        self._keyless = keyless
        self._closed = False
        self._marks = [(0, 0)]
        self._limit = min(_FIRST_ROWS, budget.buffer_rows)
        self._bytes = 0
        self._misfits = 0
        self._any_key = molds.Anything(keys.SCALARS, keys.capture)
        self._any_value = molds.Anything(FIXED_SIZE, self._capture_value)
        self._general = self._active = self._compile(self._any_key, self._any_value)
        self._use(self._general)

    def __len__(self) -> int:
        return len(self._active.lists[0])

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

    def mark(self, origin: int) -> None:
        """Say what the next pairs are made from: a piece's index, or a row's."""
        length = len(self._active.lists[0])
        if self._marks[-1][0] == length:
            self._marks.pop()
        self._marks.append((length, origin))

    def truncate(self, length: int) -> None:
        """Take back all but the first `length` pairs of a held buffer."""
        for kept in self._active.lists:
            del kept[length:]

    def flush_if_full(self) -> None:
        if len(self) >= self._limit or self._bytes > self._budget.buffer:
            self.flush()

    def flush(self) -> None:
        if self.failure:
            raise self.failure
        if len(self):
            self._send(self._take)

    def close(self) -> None:
        self._misfits = _MOST_MISFITS  # No pair follows, so there is nothing to learn for.
        self.flush()
        self._closed = True
        self._leave_no_room()

    def _compile(self, key: molds.Mold, value: molds.Mold) -> molds.Compiled:
        compiled = molds.compile_emit(key, value)
        compiled.globals.update(no_room=partial(self._no_room, compiled), misfit=self._misfit)
        compiled.emit.frame = self._emit_frame  # type: ignore[attr-defined]
        return compiled

    def _use(self, compiled: molds.Compiled) -> None:
        self._leave_no_room()
        self._active, self.emit = compiled, compiled.emit
        # It takes at least one pair, or passing one on to it might never end.
        room = repeat(None) if self._held else repeat(None, max(1, self._limit - len(self)))
        compiled.globals["room"] = room

    def _leave_no_room(self) -> None:
        self._active.globals["room"] = ()

    def _no_room(self, caller: molds.Compiled, key: Any, value: Any) -> None:
        self._check_open()
        if caller is self._active:
            self.flush()
            self._use(self._active)
        self.emit(key, value)

    def _misfit(self, key: Any, value: Any) -> None:
        """Move what has been kept to the general `emit`, which learns again at its next flush."""
        self._misfits += 1
        if len(self):
            for kept, column in zip(self._general.lists, self._active.columns(), strict=True):
                kept.extend(columns.to_python(column))
            self.truncate(0)
        self._use(self._general)
        self.emit(key, value)

    def _capture_value(self, value: Any) -> Any:
        value, size = _capture(value)
        self._bytes += size
        if self._bytes > self._budget.buffer and not self._held:
            self._leave_no_room()
        return value

    def _check_open(self) -> None:
        if self._closed:
            raise UsageError("this emit belongs to a task that has ended; use the one passed in")

    def _send(self, make: Callable[[], Pairs]) -> None:
        try:
            self._deliver(make())
        except BaseException as error:
            # The script may catch this, but pairs are lost, so the task must still fail.
            self.failure = error
            raise

    def _take(self) -> Pairs:
        count = len(self)
        key_column, values = self._active.columns()
        origins = self._origins(count)
        fitting = self._budget.buffer * count // (columns.size(key_column) + columns.size(values))
        self._limit = max(1, min(fitting, self._budget.buffer_rows))
        following = self._learnt(key_column, values)
        self.truncate(0)
        self._marks, self._bytes = [(0, self._marks[-1][1])], 0
        self._use(following)
        return Pairs(key_column, values, origins)

    def _learnt(self, key_column: pl.Series, values: pl.Series) -> molds.Compiled:
        if self._active is not self._general or self._misfits >= _MOST_MISFITS:
            return self._active
        key = molds.of_keys(key_column, self._any_key)
        return self._compile(key, molds.of_values(values, self._general.lists[1], self._any_value))

    def _origins(self, count: int) -> pl.Series:
        starts, origins = zip(*self._marks, strict=True)
        if len(origins) == 1:
            return pl.Series(origins, dtype=pl.UInt32).new_from_index(0, count)
        return pl.Series(np.repeat(np.array(origins, np.uint32), np.diff([*starts, count])))

    def _emit_frame(
        self, frame: pl.DataFrame, key: Selection | None = None, value: Selection | None = None
    ) -> None:
        self._check_open()
        pairs = frame_pairs(frame, key, value, keyless=self._keyless and not self._held)
        if self._held:
            # These rows may have to be taken back, which only the lists allow.
            for pair in zip(*map(columns.to_python, (pairs.keys, pairs.values)), strict=True):
                self.emit(*pair)
        elif len(pairs.keys):
            self.flush()
            self._send(lambda: pairs._replace(origins=self._origins(len(pairs.keys))))
