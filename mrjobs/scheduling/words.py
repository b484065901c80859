"""Small phrases that messages share."""

from collections.abc import Collection
from itertools import islice


def some(names: Collection[str], most: int = 10) -> str:
    shown = ", ".join(islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
