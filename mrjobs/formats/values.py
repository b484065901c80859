"""A value that already has a type, from JSON or Parquet, as the type its column declares."""

import math
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

from mrjobs.formats.cells import Column
from mrjobs.formats.faults import show
from mrjobs.formats.numbers import whole_number


def coerce(value: Any, column: Column) -> Any:
    """Text is read as a CSV cell is. Raises ValueError rather than lose anything."""
    if value is None or column.kind is object:
        return value
    if isinstance(value, str):
        return column.parse(value)
    try:
        return _convert(value, column.kind)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"column {column.name!r}: {error}") from None


def _convert(value: Any, kind: type) -> Any:
    is_number = type(value) in (int, float, Decimal)
    if kind is float and is_number:
        return float(value)
    if kind is int and is_number:
        missing = isinstance(value, float) and math.isnan(value)
        return None if missing else whole_number(Decimal(value), value)
    if kind is str and type(value) is int:
        return str(value)
    if kind is str and type(value) is bytes:  # Impala and older Spark store text unmarked.
        return value.decode()
    if kind is bool and type(value) in (bool, int) and value in (0, 1):
        return bool(value)
    if kind in (date, datetime) and isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time.min)
        if kind is datetime:
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        if moment.time() == time.min:
            return moment.date()
    raise ValueError(f"{show(value)} is of type {type(value).__name__}, not {kind.__name__}")
