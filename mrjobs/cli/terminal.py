"""Standard output holds what was asked for; all else goes to standard error."""

import json
import os
import shutil
import signal
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import click

from mrjobs.errors import MrjobsError
from mrjobs.text import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_GAP = "  "
_NARROWEST = 12


class Figure(str):
    """Text that lines up on the right, as a number does."""


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def write(chunks: Iterable[bytes]) -> None:
    """Send bytes to standard output. If its reader has gone, end as SIGPIPE would: silently."""
    try:
        sys.stdout.flush()
        for chunk in chunks:
            # Under PYTHONUNBUFFERED a write may stop short, and only the next one says why.
            left = memoryview(chunk)
            while left:
                left = left[sys.stdout.buffer.write(left) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        raise MrjobsError(f"cannot write the output: {error.strerror}") from None


def write_lines(lines: Iterable[str]) -> None:
    encoding = sys.stdout.encoding
    write(f"{printable(line)}\n".encode(encoding, "backslashreplace") for line in lines)


def write_json(data: Any) -> None:
    write([json.dumps(data, indent=2).encode(), b"\n"])


def write_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], whole: Sequence[str] = ()
) -> None:
    """Columns lined up. A terminal's width cuts text short, but for the columns named `whole`."""
    table = [[_text(cell) for cell in row] for row in (header, *rows)]
    columns = list(zip(*table, strict=True))
    widths = [max(map(_width, column)) for column in columns]
    right = [any(isinstance(cell, Figure) for cell in column) for column in columns]
    if sys.stdout.isatty():
        fixed = [is_figure or name in whole for name, is_figure in zip(header, right, strict=True)]
        _narrow(widths, fixed, shutil.get_terminal_size().columns - len(_GAP) * (len(widths) - 1))
    write_lines(_GAP.join(map(_fit, row, widths, right)).rstrip() for row in table)


def moment(stamp: str | None) -> str:
    """A time from the server, in this machine's zone."""
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M:%S}" if stamp else ""


def _text(cell: object) -> str:
    if isinstance(cell, Figure):
        return cell
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return Figure(cell)
    return printable(str(cell), keep="")


def _narrow(widths: list[int], fixed: Sequence[bool], room: int) -> None:
    """Cap the widest text columns until all fit. A number is never cut."""

    def capped(cap: int) -> list[int]:
        return [
            width if stay else min(width, cap) for width, stay in zip(widths, fixed, strict=True)
        ]

    cap = min(max(widths), room)
    while cap > _NARROWEST and sum(capped(cap)) > room:
        cap -= 1
    widths[:] = capped(max(cap, _NARROWEST))


def _fit(text: str, width: int, right: bool) -> str:
    if _width(text) > width:
        text = text[:width]
        while _width(text) >= width:
            text = text[:-1]
        text += "…"
    padding = " " * (width - _width(text))
    return padding + text if right else text + padding


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (letter for letter in text if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in shown)
