"""`read_matrix`: numeric CSV, or a blocked matrix, into one machine's memory."""

import numbers
import operator
import os
import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import IO, Any, BinaryIO, cast

import msgspec
import numpy as np

from mrjobs.errors import InputError, UsageError
from mrjobs.formats.reader import UNTIL_END, SplitReader
from mrjobs.matrix import sidecar
from mrjobs.matrix.blocked import BlockedMatrix
from mrjobs.matrix.cells import Cells, is_mostly_zeros
from mrjobs.matrix.layout import DESCRIPTION, PARTITION_SUFFIX
from mrjobs.matrix.numbers import batches, read_top, to_cells
from mrjobs.matrix.parallel import Parser
from mrjobs.matrix.parts import Top, arrange, padded_shape
from mrjobs.matrix.sources import Source
from mrjobs.matrix.stack import Stack, compact
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.options import parse_read
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Piece

# Told from a caller's own NaN by identity, because a sidecar overrides only the default.
_DEFAULT_FILL = float("nan")
_STREAM = "<stream>"
_BLANK_END = (
    "the last row has no values, and was read as NaN. If a spreadsheet left such rows, delete "
    'them; if they are meant, pass fill=float("nan")'
)


@dataclass(frozen=True)
class _Request:
    read: ReadOptions
    fill: float | None
    rows: int | None
    cols: int | None
    sparse: bool | None

    def completed_by(self, given: sidecar.Sidecar) -> "_Request":
        rows, cols = given.shape
        return replace(
            self,
            read=given.completes(self.read),
            fill=given.empty_cell if self.fill is _DEFAULT_FILL else self.fill,
            rows=rows if self.rows is None else self.rows,
            cols=cols if self.cols is None else self.cols,
        )


def read_matrix(
    source: str | os.PathLike[str] | IO[bytes] | IO[str],
    *,
    header: bool | None = None,
    separator: str | None = None,
    na: str | Sequence[str] | None = None,
    fill: float | None = _DEFAULT_FILL,
    rows: int | None = None,
    cols: int | None = None,
    sparse: bool | None = None,
    decimal: str | None = None,
    comment: str | None = None,
    skip_rows: int = 0,
    encoding: str = "utf-8",
) -> Any:
    """Read a matrix of float64 on all cores, keeping the order of its rows.

    `source` is a CSV file, a folder of parts, a glob, a `webhdfs://` URL of any of those, an open
    stream, or a blocked matrix's folder. Parts are stacked in order of path. Options that are
    left out are taken from the SystemDS sidecar `SOURCE.mtd`, if there is one.

    header: whether the first row names the columns; by default, if it has no number in it.
    separator: by default comma, semicolon, tab or bar, whichever the first row uses.
    na: the spellings that mean NaN, in place of the usual ones (NA, N/A, null and so on).
    fill: the value of an empty cell. None makes an empty cell an error.
    rows, cols: the shape. Data that is larger is an error; smaller, it is padded with zeros.
    sparse: by default, the result is a SciPy `csr_array` if under 40% of its cells are non-zero,
        and otherwise a NumPy array.

    Raises InputError, a ValueError, with the file and line of whatever cannot be read.
    """
    options = {
        "header": header,
        "separator": separator,
        "na": list(na) if isinstance(na, set | frozenset) else na,
        "decimal": decimal,
        "comment": comment,
        "skip_rows": skip_rows,
        "encoding": encoding,
    }
    request = _Request(
        parse_read(options), _fill(fill), _size(rows, "rows"), _size(cols, "cols"), _flag(sparse)
    )
    try:
        name, stack, request = _read(source, request)
    except InputError as error:
        # The reader advises commands' users. Here its options are keyword arguments.
        error.message = error.message.replace("--read ", "")
        raise error from None
    if not stack.rows:
        raise InputError("there are no rows of numbers here", path=name)
    shape, warning = padded_shape((stack.rows, stack.width), request.rows, request.cols, name)
    if stack.ends_blank and request.fill is _DEFAULT_FILL and request.rows is None:
        warning = warning or f"{name}: {_BLANK_END}"
    if warning:
        warnings.warn(warning, stacklevel=2)
    return stack.finish(shape)


def _read(source: object, request: _Request) -> tuple[str, Stack, _Request]:
    """The source's name, its rows, and the request with whatever a sidecar added."""
    if isinstance(source, str | os.PathLike):
        with closing(Source(os.fsdecode(source))) as files:
            return files.name, *_read_files(files, request)
    if not hasattr(source, "read"):
        raise UsageError(f"source must be a path or an open stream, not {type(source).__name__}")
    return _STREAM, _read_stream(source, request), request


def _read_files(source: Source, request: _Request) -> tuple[Stack, _Request]:
    if any(file.path.endswith((DESCRIPTION, PARTITION_SUFFIX)) for file in source.files):
        stack = _read_blocked(source.blocked(), request.sparse)
        request = replace(request, fill=None)  # It has no empty cells.
    else:
        if given := source.sidecar():
            request = request.completed_by(given)
        stack = _read_text(source, request)
    source.verify()
    return stack, request


def _read_text(source: Source, request: _Request) -> Stack:
    def top_of(file: DataFile) -> Top:
        with source.open(file) as opened:
            return read_top(opened, Piece(file, "", 0, file.size, 0), request.read)

    arrangement = arrange(map(top_of, source.files))
    files = [file for file in source.files if file.path in arrangement.parts]
    stack = Stack(arrangement.width, request.sparse)
    parser = Parser(source.open, request.read, arrangement, request.fill, request.sparse)
    total, done = sum(file.size for file in files), 0
    for piece, parsed in parser.parse(files):
        done += piece.end - piece.start
        rows = stack.rows + sum(cells.shape[0] for cells, _ in parsed.runs)
        for cells, nonzeros in parsed.runs:
            stack.add(cells, nonzeros, expected_rows=int(1.2 * rows * total / done))
    return stack


def _read_stream(stream: Any, request: _Request) -> Stack:
    read = request.read
    if isinstance(stream.read(0), str):
        stream, read = _Encoded(stream), msgspec.structs.replace(read, encoding="utf-8")
    piece = Piece(DataFile(_STREAM, UNTIL_END, {}), "", 0, UNTIL_END, 0)
    reader = SplitReader(cast(BinaryIO, stream), piece, read, None)
    stack = Stack(reader.width(), request.sparse)
    for batch in batches(reader, request.fill):
        stack.add(*compact(to_cells(batch, request.fill, _STREAM), request.sparse))
    return stack


def _read_blocked(matrix: BlockedMatrix, sparse: bool | None) -> Stack:
    stack = Stack(matrix.shape[1], sparse)
    thin = is_mostly_zeros(matrix.nonzeros, matrix.shape) if sparse is None else sparse
    down, across = matrix.grid
    for i in range(down):
        blocks = [matrix.block(i, j, sparse=thin) for j in range(across)]
        nonzeros = matrix.nonzeros if i == 0 else 0
        stack.add(_side_by_side(blocks), nonzeros, expected_rows=matrix.shape[0])
    return stack


def _side_by_side(blocks: list[Any]) -> Cells:
    if len(blocks) == 1 or isinstance(blocks[0], np.ndarray):
        return cast(Cells, blocks[0] if len(blocks) == 1 else np.hstack(blocks))
    from scipy.sparse import hstack

    return cast(Cells, hstack(blocks, format="csr"))


class _Encoded:
    """A text stream as UTF-8. It may return more bytes than were asked for."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text

    def read(self, size: int = -1) -> bytes:
        return self._text.read(size).encode(errors="surrogateescape")


def _fill(fill: object) -> float | None:
    if fill is None or type(fill) is float:
        return fill
    if not isinstance(fill, numbers.Real):
        raise UsageError(f"fill must be a number or None, not {fill!r}", "fill")
    return float(fill)


def _size(size: Any, name: str) -> int | None:
    if size is not None and not (isinstance(size, numbers.Integral) and int(size) > 0):
        raise UsageError(f"{name} must be a whole number above 0, not {size!r}", name)
    return None if size is None else operator.index(size)


def _flag(sparse: Any) -> bool | None:
    if sparse not in (None, True, False):
        raise UsageError(f"sparse must be True, False or None, not {sparse!r}", "sparse")
    return None if sparse is None else bool(sparse)
