"""Plain SQL, for the statements that every job and task waits for.

The ORM takes ten times longer to build one of these than the database takes to run it, which
would halve the tasks that one coordinator can start in a second.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Field, Model

Row = Mapping[str, Any]
M = TypeVar("M", bound=Model)

_BATCH = 1000


def insert(model: type[Model], rows: Iterable[Row]) -> None:
    """Every row names the same fields. No default is applied."""
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH)):
        names = tuple(batch[0])
        places = ", ".join(["%s"] * len(names))
        sql = f'INSERT INTO "{model._meta.db_table}" ({_columns(model, names)}) VALUES ({places})'
        _execute(sql, _prepared(model, names, (row.values() for row in batch)))


def update(model: type[Model], changes: Row, where: Row) -> int:
    """Returns how many rows equal `where`."""
    assignments = ", ".join(f"{_column(model, name)} = %s" for name in changes)
    conditions, compared = _conditions(model, where)
    sql = f'UPDATE "{model._meta.db_table}" SET {assignments} WHERE {conditions}'
    values = (*changes.values(), *compared.values())
    return _execute(sql, _prepared(model, (*changes, *compared), [values]))


def find(model: type[M], where: Row, *, defer: tuple[str, ...] = ()) -> M | None:
    """The row that equals `where`, which must not fit several."""
    names = tuple(field.name for field in model._meta.concrete_fields if field.name not in defer)
    conditions, compared = _conditions(model, where)
    sql = f'SELECT {_columns(model, names)} FROM "{model._meta.db_table}" WHERE {conditions}'
    (values,) = _prepared(model, compared, [compared.values()])
    found: list[M] = list(model._default_manager.raw(sql, values))
    return found[0] if found else None


def _conditions(model: type[Model], where: Row) -> tuple[str, Row]:
    """The SQL, and the part of `where` that it takes as parameters."""
    conditions = " AND ".join(
        f"{_column(model, name)} {'IS NULL' if value is None else '= %s'}"
        for name, value in where.items()
    )
    return conditions, {name: value for name, value in where.items() if value is not None}


def _prepared(
    model: type[Model], names: Iterable[str], rows: Iterable[Iterable[Any]]
) -> list[list[Any]]:
    connection = connections[DEFAULT_DB_ALIAS]
    fields = [_field(model, name) for name in names]
    return [
        [
            field.get_db_prep_save(value, connection)
            for field, value in zip(fields, row, strict=True)
        ]
        for row in rows
    ]


def _execute(sql: str, values: list[list[Any]]) -> int:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.executemany(sql, values)
        return int(cursor.rowcount)


@cache
def _field(model: type[Model], name: str) -> "Field[Any, Any]":
    field = model._meta.get_field(name)
    assert isinstance(field, Field)
    return field


@cache
def _columns(model: type[Model], names: tuple[str, ...]) -> str:
    return ", ".join(_column(model, name) for name in names)


def _column(model: type[Model], name: str) -> str:
    return f'"{_field(model, name).column}"'
