"""CSV files parsed as numbers on every core, a split to a thread, and handed on in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import BinaryIO, NamedTuple

import msgspec
import polars as pl

from mrjobs.errors import InputError
from mrjobs.formats.kinds import is_splittable
from mrjobs.formats.reader import SplitReader
from mrjobs.limits import MB
from mrjobs.matrix.cells import Cells
from mrjobs.matrix.numbers import batches, to_cells, with_header
from mrjobs.matrix.parts import Arrangement
from mrjobs.matrix.stack import compact
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Piece, Span

SPLIT_BYTES = 4 * MB


class Parsed(NamedTuple):
    runs: list[tuple[Cells, int]]  # Each with its count of non-zeros.
    span: Span
    error: InputError | None


@dataclass(frozen=True)
class Parser:
    open: Callable[[DataFile], BinaryIO]
    read: ReadOptions
    arrangement: Arrangement
    fill: float | None
    sparse: bool | None

    def parse(self, files: Iterable[DataFile]) -> Iterator[tuple[Piece, Parsed]]:
        """Every split, once its start is confirmed by the end of the one before."""
        end = lines = 0
        for piece, guess in self._ahead(self._splits(files)):
            parsed = guess
            if piece.start == 0:
                lines = 0
            elif guess.span.start != end:
                parsed = self._parse(msgspec.structs.replace(piece, start=end, exact=True))
            if error := parsed.error:
                error.line += lines if error.line else 0
                raise error
            end, lines = parsed.span.end, lines + parsed.span.lines
            yield piece, parsed

    def _splits(self, files: Iterable[DataFile]) -> Iterator[Piece]:
        # Each split has a cost for every column, so a wide file's splits are larger.
        usual = SPLIT_BYTES * min(max(self.arrangement.width // 1000, 1), 16)
        as_csv = msgspec.structs.replace(self.read, format="csv")
        for file in files:
            size = usual if is_splittable(file.path, as_csv, "map_batch") else file.size
            for start in range(0, file.size, size):
                yield Piece(file, "", start, min(start + size, file.size), 0)

    def _ahead(self, pieces: Iterator[Piece]) -> Iterator[tuple[Piece, Parsed]]:
        """Only a few splits are parsed ahead, so that memory holds little beside the result."""
        _keep_freed_memory()
        threads = pl.thread_pool_size() + 1  # The spare one works while another waits for Polars.
        waiting: deque[tuple[Piece, Future[Parsed]]] = deque()
        pool = ThreadPoolExecutor(threads, thread_name_prefix="read_matrix")
        try:
            while True:
                for piece in islice(pieces, 2 * threads - len(waiting)):
                    waiting.append((piece, pool.submit(self._parse, piece)))
                if not waiting:
                    return
                piece, future = waiting.popleft()
                yield piece, future.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _parse(self, piece: Piece) -> Parsed:
        path = piece.file.path
        part = self.arrangement.parts[path]
        runs = []
        with self.open(piece.file) as file:
            reader = SplitReader(file, piece, with_header(self.read, part.has_header), None)
            try:
                for batch in batches(reader, self.fill):
                    cells = to_cells(batch, self.fill, path)
                    ordered = cells if part.order is None else cells[:, part.order]
                    runs.append(compact(ordered, self.sparse))
            except InputError as error:
                return Parsed([], reader.span, error)
        return Parsed(runs, reader.span, None)


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from returning each split's memory to the kernel, only to fault it in again.

    Runners are told so as they start, but this is the user's process. glibc keeps blocks up to
    the size of the largest yet freed, and this one is never touched.
    """
    bytes(30 * MB)
