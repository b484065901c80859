"""How several CSV files make one matrix: whose first row is a header, and the columns' order."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mrjobs.errors import InputError


class Top(NamedTuple):
    """How a file begins. `width` is 0 if it has no rows.

    A header is `doubtful` if it was promised, but reads as numbers: it may be a part's first row.
    """

    path: str
    width: int
    names: tuple[str, ...] | None
    doubtful: bool = False


class Part(NamedTuple):
    has_header: bool
    order: tuple[int, ...] | None  # Where the file has each of the matrix's columns, if elsewhere.


class Arrangement(NamedTuple):
    width: int
    names: tuple[str, ...] | None
    parts: dict[str, Part]  # Empty files are left out.


def arrange(tops: Iterable[Top]) -> Arrangement:
    """The first file with anything in it sets the columns; the others must agree with it."""
    filled = [top for top in tops if top.width]
    if not filled:
        return Arrangement(0, None, {})
    first, *others = filled
    # Numbers can be a header, as pandas' 0,1,2 is. Later parts have it only if they all do.
    repeated = all(top.names == first.names for top in others)
    parts = {first.path: Part(first.names is not None, None)}
    for top in others:
        if top.width != first.width:
            raise InputError(
                f"it has {top.width} columns, but {first.path} has {first.width}", path=top.path
            )
        has_header = top.names is not None and (repeated or not top.doubtful)
        parts[top.path] = Part(has_header, _order(first, top) if has_header else None)
    return Arrangement(first.width, first.names, parts)


def _order(first: Top, top: Top) -> tuple[int, ...] | None:
    wanted, found = _folded(first.names), _folded(top.names)
    if wanted == found:
        return None
    places = {name: at for at, name in enumerate(found)}
    if len(places) == len(found) and places.keys() == set(wanted):
        return tuple(places[name] for name in wanted)
    expected = f"begins with {_shown(first.names)}" if first.names else "has no header"
    raise InputError(
        f"its first row is {_shown(top.names)}, but {first.path} {expected}; "
        "the parts of a matrix must have the same columns",
        path=top.path,
    )


def _folded(names: Sequence[str] | None) -> list[str]:
    return [name.casefold() for name in names or ()]


def _shown(names: Sequence[str] | None) -> str:
    return repr(",".join(names or ())[:200])


def padded_shape(
    found: tuple[int, int], rows: int | None, cols: int | None, source: str
) -> tuple[tuple[int, int], str]:
    """The matrix's shape given what was declared, and a warning if that means padding."""
    shape = found[0] if rows is None else rows, found[1] if cols is None else cols
    both = f"the data is {found[0]} x {found[1]}, but its declared shape is {shape[0]} x {shape[1]}"
    if shape[0] < found[0] or shape[1] < found[1]:
        raise InputError(both, path=source)
    return shape, "" if shape == found else f"{source}: {both}; the rest is zeros"
