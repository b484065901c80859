"""A dict of aggregators, which share one pass over the pairs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from mrjobs.engine import columns
from mrjobs.engine.fold import Aggregator, Fold
from mrjobs.errors import UsageError


class Several(Aggregator):
    """The state is a tuple of the members' states, and the result a dict of their results."""

    name = "a dict of aggregators"

    def __init__(self, members: Mapping[Any, Any]) -> None:
        if not members:
            raise UsageError('a dict reducer needs an aggregator, as in {"n": agg.count}')
        self._names = list(members)
        self._members = [Several(m) if isinstance(m, dict) else m for m in members.values()]
        for name, member in zip(self._names, self._members, strict=True):
            if type(name) is not str or not isinstance(member, Aggregator):
                raise UsageError(
                    'a dict reducer maps names to aggregators, as in {"n": agg.count}, '
                    f"but it has {name!r}: {member!r:.80}"
                )
        self.collects = any(member.collects for member in self._members)

    def start(self, values: pl.Series) -> Fold:
        return _together([member.start(values) for member in self._members])

    def merge(self, states: pl.Series) -> Fold:
        return _together([member.merge(own) for member, own in self._with_states(states)])

    def finish(self, states: pl.Series) -> pl.Series:
        return self._results([member.finish(own) for member, own in self._with_states(states)])

    def finish_large(self, blocks: Iterable[pl.Series], memory: int) -> pl.Series:
        members = enumerate(self._members)
        return self._results([m.finish_large(_Item(blocks, n), memory) for n, m in members])

    def _with_states(self, states: pl.Series) -> Iterator[tuple[Aggregator, pl.Series]]:
        return zip(self._members, columns.fields(states).values(), strict=True)

    def _results(self, results: list[pl.Series]) -> pl.Series:
        if columns.are_names(self._names):
            return columns.record(dict(zip(self._names, results, strict=True)))
        rows = zip(*map(columns.to_python, results), strict=True)
        return columns.from_python([dict(zip(self._names, row, strict=True)) for row in rows])


@dataclass
class _Item:
    """One member's states in each block. Unlike a generator, it can be iterated again."""

    blocks: Iterable[pl.Series]
    position: int

    def __iter__(self) -> Iterator[pl.Series]:
        return (list(columns.fields(block).values())[self.position] for block in self.blocks)


def _together(folds: list[Fold]) -> Fold:
    return lambda groups: columns.tuples([fold(groups) for fold in folds])
