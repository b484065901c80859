"""A map: feeds files, lines, records, frames or an earlier round's pairs to a script's function."""

from collections.abc import Callable, Iterator
from operator import length_hint
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from mrjobs.engine import columns, keycolumns
from mrjobs.engine.buffer import Buffer
from mrjobs.engine.context import Task
from mrjobs.engine.failures import is_the_records_fault
from mrjobs.engine.frames import Pairs
from mrjobs.engine.plan import Plan, Round
from mrjobs.errors import InputError, MrjobsError
from mrjobs.formats.batch import Batch
from mrjobs.formats.kinds import format_of
from mrjobs.formats.reader import SplitReader
from mrjobs.matrix.inputs import open_reader
from mrjobs.protocol.work import Failure, Piece

_MEANT_MAP_LINE = (
    "mapper(files, emit) gets a list of whole files, as paths. "
    "To get one line at a time, name the function map_line."
)


class TooManyBadRecords(MrjobsError):
    """Carries the failure of the record that was one too many."""

    def __init__(self, failure: Failure, allowed: int) -> None:
        reason = f"more bad records than --max-bad-records {allowed} allows; the last one"
        super().__init__(f"{reason}: {failure.message}")
        traceback = failure.traceback and f"{reason}:\n{failure.traceback}"
        self.failure = replace(failure, message=str(self), traceback=traceback)


class DatasetMap:
    """Maps a task's pieces, or with `limit` only their first records."""

    def __init__(
        self,
        task: Task,
        round_: Round,
        plan: Plan,
        deliver: Callable[[Pairs], None],
        describe: Callable[[BaseException], Failure],
        limit: int | None = None,
    ) -> None:
        self._task = task
        self._form = round_.form
        self._map = round_.map
        self._rereads = round_.rereads
        self._plan = plan
        self._describe = describe
        self._limit = limit
        self._allowed = task.work.program.max_bad_records
        self._held = self._allowed > 0 and round_.form in ("map_line", "map_record")
        self._buffer = Buffer(deliver, task.budget, held=self._held, keyless=round_.reducer is None)
        self._locked_emit = self._buffer.locked_emit()

    def run(self) -> None:
        pieces = sorted(enumerate(self._task.work.pieces), key=lambda item: item[1].rank)
        try:
            if self._form == "mapper":
                self._map_files(pieces[: self._limit])
            else:
                self._map_pieces(pieces)
        except Exception:
            if self._limit is not None:
                self._buffer.flush()  # A sample shows what came before its error too.
            raise
        self._buffer.close()

    def _map_files(self, pieces: list[tuple[int, Piece]]) -> None:
        task = self._task
        files = [task.host.local_path(piece) for _, piece in pieces]
        task.files = {file: piece for file, (_, piece) in zip(files, pieces, strict=True)}
        task.records_in = len(files)
        self._buffer.mark(pieces[0][0] if pieces else 0)
        try:
            self._map(files, self._locked_emit)
        except BaseException as error:
            if error is not self._buffer.failure:
                path = pieces[0][1].file.path if len(pieces) == 1 else ""
                task.blame.on_record(error, path, hint=_mapper_hint(error, files))
            raise
        finally:
            task.files = None

    def _map_pieces(self, pieces: list[tuple[int, Piece]]) -> None:
        task = self._task
        total = max(1, sum(piece.end - piece.start for _, piece in pieces))
        done = 0
        for index, piece in pieces:
            task.piece = piece
            self._buffer.mark(index)
            for offset in self._map_piece(piece):
                task.host.progress(min(1.0, (done + offset - piece.start) / total))
            done += piece.end - piece.start
            if task.records_in == self._limit:
                break
        task.piece = None

    def _map_piece(self, piece: Piece) -> Iterator[int]:
        """Yields how far it has read, after each batch."""
        task = self._task
        make = open_reader if self._form == "map_batch" else SplitReader
        on_bad = self._on_unreadable if self._allowed else None
        read = task.work.program.read
        # Parquet has no lines, and is split in its own way.
        if self._plan.read_as_text and format_of(piece.file.path, read) != "parquet":
            read = replace(read, format="text")
        with task.host.open(piece) as file:
            reader = make(file, piece, read, self._plan.columns.get(piece.input), on_bad)
            try:
                for batch in self._batches(reader):
                    self._map_batch(batch, piece.file.path)
                    yield batch.offset
                    if task.records_in == self._limit:
                        break
            finally:
                if len(task.work.pieces) == 1:
                    task.span = reader.span

    def _batches(self, reader: Any) -> Any:
        if self._form == "map_line":
            return reader.lines()
        return reader.records() if self._form == "map_record" else reader.frames()

    def _map_batch(self, batch: Batch[Any], path: str) -> None:
        data = batch.data
        if self._limit is not None and hasattr(data, "__getitem__"):
            data = data[: self._limit - self._task.records_in]
        self._task.records_in += len(data)
        if self._form == "map_batch":
            self._map_frame(data, path)
        elif self._held:
            self._map_records_singly(data, batch, path)
        else:
            self._map_records(data, batch, path)

    def _map_frame(self, frame: Any, path: str) -> None:
        try:
            self._map(frame, self._locked_emit)
        except BaseException as error:
            if error is not self._buffer.failure:
                self._task.blame.on_record(error, path)
            raise

    def _map_records(self, records: list[Any], batch: Batch[Any], path: str) -> None:
        function, buffer = self._map, self._buffer
        remaining = iter(records)
        try:
            for record in remaining:
                function(record, buffer.emit)
        except BaseException as error:
            self._blame(error, batch, len(records) - length_hint(remaining) - 1, path)
            raise

    def _map_records_singly(self, records: list[Any], batch: Batch[Any], path: str) -> None:
        """Keeps what a record emits and counts only once its call has returned."""
        task, buffer = self._task, self._buffer
        counts: list[tuple[str, int | float]] = []
        for index, record in enumerate(records):
            kept = len(buffer)
            task.held_counts = counts
            try:
                self._map(record, buffer.emit)
            except BaseException as error:
                self._blame(error, batch, index, path)
                if not isinstance(error, Exception) or not is_the_records_fault(error):
                    raise
                buffer.truncate(kept)
                counts.clear()
                self._set_aside(error)
            task.held_counts = None
            while counts:
                task.count(*counts.pop(0))
            buffer.flush_if_full()

    def _blame(self, error: BaseException, batch: Batch[Any], index: int, path: str) -> None:
        # A failed flush is about earlier pairs, not about the record that set it off.
        if error is not self._buffer.failure:
            self._task.blame.on_record(error, path, batch.line_of(index), batch.text_of(index))

    def _on_unreadable(self, error: InputError) -> None:
        # A round that reads the dataset as an earlier one did meets the same records again.
        if not self._rereads:
            self._set_aside(error)

    def _set_aside(self, error: Exception) -> None:
        failure = self._describe(error)
        if len(self._task.bad_records) >= self._allowed:
            raise TooManyBadRecords(failure, self._allowed) from error
        self._task.bad_records.append(failure)


def _mapper_hint(error: BaseException, files: list[Path]) -> str:
    """Advice for a mapper that treated its files as text."""
    if isinstance(error, AttributeError):
        mistaken = (error.obj is files or isinstance(error.obj, Path)) and hasattr(
            str, error.name or ""
        )
    else:
        mistaken = isinstance(error, TypeError) and str(error).endswith(("not list", "got 'list'"))
    return _MEANT_MAP_LINE if mistaken else ""


class PairMap:
    """Runs `map_pair` over the pairs of the round before, as they are made."""

    def __init__(self, task: Task, round_: Round, deliver: Callable[[Pairs], None]) -> None:
        self._task = task
        self._map = round_.map
        self._deliver = deliver
        self._origins: Any = None
        self._buffer = Buffer(self._pass_on, task.budget, keyless=round_.reducer is None)

    def add(self, pairs: Pairs) -> None:
        encoded = pairs.canonical_keys()
        # A reducer's results have no origin but their keys, which are then what orders ours.
        self._origins = encoded if pairs.origins is None else pairs.origins
        buffer = self._buffer
        rows = zip(keycolumns.to_python(encoded), columns.each(pairs.values), strict=True)
        for row, (key, value) in enumerate(rows):
            buffer.mark(row)
            try:
                self._map(key, value, buffer.emit)
            except BaseException as error:
                if error is not buffer.failure:
                    self._task.blame.on_key(error, key, self._map)
                raise
        buffer.flush()

    def close(self) -> None:
        self._buffer.close()

    def _pass_on(self, pairs: Pairs) -> None:
        self._deliver(pairs._replace(origins=self._origins[pairs.origins]))
