"""How a matrix is cut into blocks, and its blocks grouped into partitions. Needs no NumPy."""

from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from mrjobs.errors import InputError
from mrjobs.limits import MATRIX_BLOCKS

VERSION = 1
BLOCK = 1000
PARTITION_CELLS = 4_000_000

DESCRIPTION_SUFFIX = ".mrmatrix"
DESCRIPTION = f"shape{DESCRIPTION_SUFFIX}"
PARTITION_SUFFIX = ".mrblocks"

Partitioning = Literal["rows", "columns", "none"]
Positive = Annotated[int, Meta(ge=1)]


class Layout(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    rows: Positive
    cols: Positive
    partition: Partitioning
    # Block rows in each partition; with `partition="columns"`, block columns.
    thickness: Positive
    names: tuple[str, ...] | None = None

    @classmethod
    def plan(cls, rows: int, cols: int, partition: Partitioning = "rows") -> "Layout":
        if _ceiling(rows, BLOCK) * _ceiling(cols, BLOCK) > MATRIX_BLOCKS:
            raise InputError(
                f"a {rows} x {cols} matrix is over the limit of {MATRIX_BLOCKS:,} blocks"
            )
        if partition == "none":
            thickness = _ceiling(rows, BLOCK)
        else:
            length = rows if partition == "columns" else cols
            thickness = max(1, round(PARTITION_CELLS / (BLOCK * length)))
        return cls(rows=rows, cols=cols, partition=partition, thickness=thickness)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    @property
    def grid(self) -> tuple[int, int]:
        """The number of block rows and of block columns."""
        return _ceiling(self.rows, BLOCK), _ceiling(self.cols, BLOCK)

    @property
    def partitions(self) -> int:
        return _ceiling(self.grid[self.partition == "columns"], self.thickness)

    def partition_of(self, i: int, j: int) -> int:
        return (j if self.partition == "columns" else i) // self.thickness

    def blocks_of(self, partition: int) -> tuple[range, range]:
        """The block rows and the block columns of a partition."""
        down, across = map(range, self.grid)
        own = slice(partition * self.thickness, (partition + 1) * self.thickness)
        return (down, across[own]) if self.partition == "columns" else (down[own], across)

    def block_shape(self, i: int, j: int) -> tuple[int, int]:
        return min(BLOCK, self.rows - i * BLOCK), min(BLOCK, self.cols - j * BLOCK)

    def position(self, column: str | int) -> int:
        """A column's position, from its name or its position. Names ignore case if they must."""
        text, names = str(column).strip(), self.names or ()
        if not isinstance(column, int):
            exact = [at for at, name in enumerate(names) if name == text]
            alike = [at for at, name in enumerate(names) if name.casefold() == text.casefold()]
            if len(exact or alike) > 1:
                raise InputError(f"several columns are called {text!r}; give a position from 0")
            if alike:
                return (exact or alike)[0]
        if text.isdecimal() and int(text) < self.cols:
            return int(text)
        known = f" or one of {', '.join(names[:20])}" if names else ""
        raise InputError(
            f"the matrix has no column {column!r}; give a position from 0 to {self.cols - 1}{known}"
        )


class Description(Layout, frozen=True, kw_only=True):
    """What `shape.mrmatrix` holds."""

    nonzeros: int


class _Versioned(Struct):
    version: int


Stored = TypeVar("Stored", bound=Layout)


def parse(text: bytes, kind: type[Stored], path: str) -> Stored:
    try:
        version = msgspec.json.decode(text, type=_Versioned).version
        if version == VERSION:
            return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise damaged(path, str(error)) from None
    raise InputError(
        f"this blocked matrix has format version {version}, and this mrjobs reads version "
        f"{VERSION}; use the release that wrote it",
        path=path,
    )


def damaged(path: str, reason: str) -> InputError:
    return InputError(f"damaged blocked matrix: {reason}", path=path)


def partition_name(partition: int) -> str:
    return f"part-{partition:05d}{PARTITION_SUFFIX}"


def cut(cells: range) -> list[tuple[int, slice, slice]]:
    """Each block that some rows (or columns) touch: its number, then the shared cells, counted
    from the first of `cells` and from the block's own first."""
    parts = []
    for number in range(cells.start // BLOCK, (cells.stop - 1) // BLOCK + 1):
        origin = number * BLOCK
        low, high = max(cells.start, origin), min(cells.stop, origin + BLOCK)
        outside = slice(low - cells.start, high - cells.start)
        parts.append((number, outside, slice(low - origin, high - origin)))
    return parts


def _ceiling(cells: int, size: int) -> int:
    return -(-cells // size)
