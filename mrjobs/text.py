"""Keeping what users wrote as text, on a terminal and in a spreadsheet."""

import re

# Control codes, line separators, direction overrides, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

FORMULA_START = r"^(?:[\t\r]|\s*[=+\-@])"
"""Matches text that a spreadsheet might run. A leading apostrophe stops it."""


def printable(text: str, *, keep: str = "\n\t") -> str:
    """`text` with whatever a terminal would act on spelt out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def inert(cell: str) -> str:
    """`cell` as a spreadsheet will show it and not run it."""
    return f"'{cell}" if re.match(FORMULA_START, cell) else cell
