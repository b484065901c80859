"""Quantities and lists as people say them."""

from collections.abc import Collection
from datetime import timedelta
from itertools import islice

_SIZE_UNITS = ("kB", "MB", "GB", "TB", "PB")


def size(count: float) -> str:
    """In powers of 1,024, as the options count them."""
    if count < 1024:
        return f"{count:,.0f} B"
    for unit in _SIZE_UNITS:  # noqa: B007
        count /= 1024
        if count < 1024:
            break
    return f"{count:.1f} {unit}" if count < 100 else f"{count:,.0f} {unit}"


def duration(time: float | timedelta) -> str:
    seconds = max(0.0, time.total_seconds() if isinstance(time, timedelta) else time)
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    whole = round(seconds)
    for unit, length, lesser, part in (("d", 86400, "h", 3600), ("h", 3600, "min", 60),
                                       ("min", 60, "s", 1)):  # fmt: skip
        if whole >= length:
            rest = whole % length // part
            return f"{whole // length} {unit}" + (f" {rest} {lesser}" if rest else "")
    return f"{whole} s"


def percent(fraction: float) -> str:
    """Never rounded to none or all, since those two say something of their own."""
    if 0 < fraction < 0.01:
        return "<1%"
    return f"{min(round(fraction * 100), 99 if fraction < 1 else 100)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def some(names: Collection[str], most: int = 10) -> str:
    shown = ", ".join(islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
