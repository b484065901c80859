"""What the built-ins `moments` and `covariance` share: columns and weights from any input."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from mrjobs.errors import InputError, UsageError
from mrjobs.matrix.blocked import BlockedMatrix
from mrjobs.matrix.cells import Dense
from mrjobs.matrix.moments import Groups, Statistic
from mrjobs.matrix.stripes import Stripe

Column = str | int

WEIGHT_MATRIX = "weight_matrix"


def column_list(argument: object, name: str) -> list[Column]:
    """One column, or a JSON list of them that came as a list or as its text."""
    if isinstance(argument, str) and argument.startswith("[") and argument.endswith("]"):
        try:
            argument = json.loads(argument)
        except ValueError:
            return [argument]  # A name in brackets, such as [m].
    listed = argument if isinstance(argument, list) else [argument]
    if not listed:
        raise UsageError(f"{name} is an empty list; name a column", "args")
    return list(dict.fromkeys(one_column(column, name) for column in listed))


def one_column(argument: object, name: str) -> Column:
    if isinstance(argument, bool) or not isinstance(argument, Column) or argument == "":
        raise UsageError(f"{name} must be a column's name or position, not {argument!r}", "args")
    return argument


class Sampler:
    """Reads the arguments `by`, `weight` and `weight_matrix`, and applies them to each batch."""

    def __init__(
        self,
        statistic: Statistic,
        args: Mapping[str, Any],
        open_matrix: Callable[[str], BlockedMatrix],
    ) -> None:
        self._statistic = statistic
        by, weight = args.get("by"), args.get("weight")
        self._by = None if by is None else one_column(by, "by")
        self._weight = None if weight is None else one_column(weight, "weight")
        self._open_matrix = None if args.get(WEIGHT_MATRIX) is None else open_matrix
        if self._weight is not None and self._open_matrix:
            raise UsageError("give weight or weight_matrix, not both", "args")

    def key_names(self, label: str) -> tuple[str, ...]:
        return (label,) if self._by is None else ("group", label)

    def declared(self, columns: Sequence[Column]) -> dict[str, type]:
        """The script's `columns`."""
        groups: dict[str, type] = {} if self._by is None else {str(self._by): object}
        weights = [] if self._weight is None else [self._weight]
        return groups | {str(column): float for column in (*columns, *weights)}

    def emit(
        self, batch: pl.DataFrame | Stripe, emit: Any, columns: Sequence[Column], label: Column
    ) -> None:
        """Emit the state of the batch's `columns` under `label`, or one for each (group, label).

        States rather than rows, because grouping by a constant or a pair costs more than they do.
        """
        if isinstance(batch, Stripe) and not batch.holds(columns[0]):
            return  # Another partition has these columns.
        values = [_column(batch, column).to_numpy() for column in columns]
        weights = self._weights(batch, columns)
        fields = self._statistic.fields
        if self._by is None:
            state = self._statistic.of_rows(values, weights)
            emit(label, {name: state[name].item() for name in fields})
            return
        keys, order, groups = _group(_column(batch, self._by))
        weights = None if weights is None else weights[order]
        states = self._statistic.of_rows([v[order] for v in values], weights, groups, len(keys))
        table = pl.DataFrame({name: states[name] for name in fields})
        emit.frame(table, key=[pl.lit(keys), pl.lit(label)], value=pl.struct(pl.all()))

    def _weights(self, batch: pl.DataFrame | Stripe, columns: Sequence[Column]) -> Dense | None:
        if self._open_matrix:
            return _joined_weights(batch, columns, self._open_matrix(WEIGHT_MATRIX))
        return None if self._weight is None else _column(batch, self._weight).to_numpy()


def _group(keys: pl.Series) -> tuple[pl.Series, Groups, Groups]:
    """The distinct keys, an order of rows that brings equal ones together, and their numbers."""
    rows = keys.alias("key").to_frame().with_row_index("row").lazy()
    distinct, members = rows.group_by("key", maintain_order=True).all().collect(engine="in-memory")
    groups = np.repeat(np.arange(len(distinct)), members.list.len().to_numpy())
    return distinct, members.explode().to_numpy(), groups


def _column(batch: pl.DataFrame | Stripe, column: Column) -> pl.Series:
    return pl.Series(batch.column(column)) if isinstance(batch, Stripe) else batch[str(column)]


def _joined_weights(
    batch: pl.DataFrame | Stripe, columns: Sequence[Column], weights: BlockedMatrix
) -> Dense:
    """Only the blocks of weights that lie beside the stripe are fetched."""
    if not isinstance(batch, Stripe):
        raise UsageError(
            "weight_matrix is joined to a blocked matrix, and this dataset is a table; "
            "use --arg weight=COLUMN, or convert it with the built-in `matrix`"
        )
    rows, cols = batch.layout.shape
    if weights.shape[0] != rows:
        raise InputError(f"the matrix has {rows} rows, but weight_matrix has {weights.shape[0]}")
    by_cell = len(columns) == 1
    if weights.shape[1] not in (1, cols if by_cell else 1):
        allowed = f"1, or the matrix's {cols}" if by_cell and cols > 1 else "1"
        raise InputError(f"weight_matrix has {weights.shape[1]} columns; it must have {allowed}")
    at = 0 if weights.shape[1] == 1 else batch.layout.position(columns[0])
    return weights.region(batch.rows, range(at, at + 1))[:, 0]
