"""A reduce: reads its buckets of every source, sorts them, and makes each key's result."""

from collections.abc import Callable, Iterator
from itertools import chain, count, islice, repeat
from types import GeneratorType
from typing import Any

import numpy as np
import polars as pl

from mrjobs.engine import columns, keycolumns, keyorder, keys, shuffle, sorting
from mrjobs.engine.buffer import Buffer
from mrjobs.engine.combining import Aggregating, Combiner
from mrjobs.engine.context import Task
from mrjobs.engine.fold import Aggregator
from mrjobs.engine.frames import KEY, VALUE, Pairs
from mrjobs.protocol.work import HotKey

_READING_SHARE = 0.4  # Of a reduce task's progress.


class SpilledValues:
    """A key's values, when they are too many for a list. Each iteration reads them from disk."""

    def __init__(self, spill: sorting.Spill) -> None:
        self._spill = spill

    def __len__(self) -> int:
        return self._spill.rows

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(columns.each, self._spill))

    def __getitem__(self, index: int | slice) -> Any:
        wanted = range(len(self))[index]
        if isinstance(wanted, int):
            return next(islice(self, wanted, None))
        if wanted.step < 0:
            return list(self)[index]
        return list(islice(self, wanted.start, wanted.stop, wanted.step))

    def __reversed__(self) -> Iterator[Any]:
        for read in reversed(self._spill.chunks):
            yield from reversed(columns.to_python(read()[VALUE]))

    def __repr__(self) -> str:
        return f"<{len(self):,} values>"


_LAZY = frozenset({GeneratorType, SpilledValues})


def reduce(
    task: Task,
    reducer: Aggregator | Callable[..., Any],
    combiner: Combiner | None,
    deliver: Callable[[Pairs], None],
) -> None:
    """Deliver the results in key order."""
    sorter = sorting.Sorter(task.host.folder, task.budget, combiner.shrink if combiner else None)
    _read_sources(task, sorter)
    finisher: _Aggregated | _Called
    if isinstance(reducer, Aggregator):
        sorter.shrink()
        finisher = _Aggregated(task, reducer, deliver)
    else:
        finisher = _Called(task, reducer, deliver)
    done = 0
    for group in sorting.whole_keys(sorter.windows(), task.host.folder, task.budget):
        if isinstance(group, pl.DataFrame):
            finisher.many(group)
            done += len(group)
        else:
            finisher.large(*group)
            done += group[1].rows
        task.host.progress(_READING_SHARE + (1 - _READING_SHARE) * done / task.records_in)


def _read_sources(task: Task, sorter: sorting.Sorter) -> None:
    # In input order, so that there is usually only the key left to sort by.
    sources = sorted(task.work.sources, key=lambda source: source.ranks[:1])
    for done, source in enumerate(sources, 1):
        with task.blame.fetching(source):
            rows = shuffle.read(task.host.source(source), task.work.buckets, source.ranks)
        while True:
            with task.blame.fetching(source):
                block = next(rows, None)
            if block is None:
                break
            task.records_in += len(block[0])
            sorter.add(*block)
        task.host.progress(_READING_SHARE * done / len(sources))


class _Aggregated:
    def __init__(
        self, task: Task, aggregator: Aggregator, deliver: Callable[[Pairs], None]
    ) -> None:
        self._task = task
        self._aggregator = aggregator
        self._deliver = deliver

    def many(self, rows: pl.DataFrame) -> None:
        if not keyorder.changes(rows[KEY]).all():
            rows = Aggregating(self._aggregator).merge(rows)
        self._deliver(Pairs(rows[KEY], self._aggregator.finish(rows[VALUE]), canonical=True))

    def large(self, key: pl.Series, states: sorting.Spill) -> None:
        result = self._aggregator.finish_large(states, self._task.budget.sort)
        self._deliver(Pairs(key, result, canonical=True))


class _Called:
    """Calls a script's reducer. Its results are emitted under their key's position."""

    def __init__(
        self, task: Task, reducer: Callable[..., Any], deliver: Callable[[Pairs], None]
    ) -> None:
        self._task = task
        self._reducer = reducer
        self._deliver = deliver
        self._keys = pl.Series()
        self._buffer = Buffer(self._restore_keys, task.budget)

    def many(self, rows: pl.DataFrame) -> None:
        bounds = np.flatnonzero(np.concatenate([[True], keyorder.changes(rows[KEY]), [True]]))
        distinct = rows[KEY].gather(bounds[:-1])
        counts = np.diff(bounds)
        self._note_size(distinct[int(counts.argmax())], int(counts.max()))
        values = columns.each(rows[VALUE])
        self._call(distinct, map(list, map(islice, repeat(values), counts.tolist())))

    def large(self, key: pl.Series, values: sorting.Spill) -> None:
        self._note_size(key[0], values.rows)
        self._call(key, iter([SpilledValues(values)]))

    def _call(self, distinct: pl.Series, groups: Iterator[Any]) -> None:
        self._keys = distinct
        reducer, buffer = self._reducer, self._buffer
        for position, key, values in zip(count(), keycolumns.to_python(distinct), groups):
            try:
                result = reducer(key, values)
                if type(result) not in _LAZY:
                    buffer.emit(position, result)
                    continue
                for value in result if type(result) is GeneratorType else (result,):
                    buffer.emit(position, list(value) if type(value) is SpilledValues else value)
            except BaseException as error:
                if error is not buffer.failure:
                    self._task.blame.on_key(error, key, reducer)
                raise
        self._buffer.flush()

    def _restore_keys(self, pairs: Pairs) -> None:
        self._deliver(Pairs(self._keys[pairs.keys], pairs.values, canonical=True))

    def _note_size(self, key: bytes, values: int) -> None:
        if self._task.hot_key is None or values > self._task.hot_key.values:
            self._task.hot_key = HotKey(f"{keys.decode(key)!r:.200}", values)
