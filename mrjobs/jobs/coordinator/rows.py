"""Plain INSERTs and UPDATEs, for the statements that every task costs.

The ORM takes ten times longer to build one of these than the database takes to run it, which
would halve the tasks that one coordinator can start in a second.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import islice
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Field, Model

Row = Mapping[str, Any]

_BATCH = 1000


def insert(model: type[Model], rows: Iterable[Row]) -> None:
    """Every row names the same fields. No default is applied."""
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH)):
        names = tuple(batch[0])
        columns = ", ".join(_column(model, name) for name in names)
        places = ", ".join(["%s"] * len(names))
        sql = f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({places})'
        _execute(sql, model, names, (row.values() for row in batch))


def update(model: type[Model], changes: Row, where: Row) -> int:
    """Returns how many rows equal `where`."""
    assignments = ", ".join(f"{_column(model, name)} = %s" for name in changes)
    conditions = " AND ".join(
        f"{_column(model, name)} {'IS NULL' if value is None else '= %s'}"
        for name, value in where.items()
    )
    compared = {name: value for name, value in where.items() if value is not None}
    sql = f'UPDATE "{model._meta.db_table}" SET {assignments} WHERE {conditions}'
    return _execute(sql, model, (*changes, *compared), [(*changes.values(), *compared.values())])


def _execute(
    sql: str, model: type[Model], names: tuple[str, ...], rows: Iterable[Iterable[Any]]
) -> int:
    connection = connections[DEFAULT_DB_ALIAS]
    fields = [_field(model, name) for name in names]
    values = [
        [
            field.get_db_prep_save(value, connection)
            for field, value in zip(fields, row, strict=True)
        ]
        for row in rows
    ]
    with connection.cursor() as cursor:
        cursor.executemany(sql, values)
        return int(cursor.rowcount)


@cache
def _field(model: type[Model], name: str) -> "Field[Any, Any]":
    field = model._meta.get_field(name)
    assert isinstance(field, Field)
    return field


def _column(model: type[Model], name: str) -> str:
    return f'"{_field(model, name).column}"'
