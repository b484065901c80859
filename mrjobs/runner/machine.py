"""Runs attempts on this machine with no server and no confinement, for `mrjobs run`."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from mrjobs.limits import MB
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.messages import (
    Inspect,
    Listed,
    ListFiles,
    Publish,
    Published,
    Refused,
    Reply,
)
from mrjobs.protocol.spec import Upload
from mrjobs.protocol.work import Outcome, Work
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.execute import Execution
from mrjobs.runner.failures import Failed, failure_of
from mrjobs.runner.pool import Pool
from mrjobs.runner.process import Recipe, common_environment
from mrjobs.runner.stations import MemoryLimit, Runners, ThisProcess
from mrjobs.runner.supplies import OpenFile, Supplies
from mrjobs.storage.namespace import Namespace

NODE = "local"
WORTH_EVERY_SLOT = 1 * MB


class Machine:
    """Thread-safe. `uploads` are by digest, and `echo` is given what scripts print.

    With `in_process`, scripts run in the calling thread and `run` lets their exceptions through.
    """

    def __init__(
        self,
        folder: Path,
        namespace: Namespace,
        uploads: Mapping[str, bytes],
        slots: int,
        *,
        in_process: bool = False,
        echo: Callable[[str], None] | None = None,
    ) -> None:
        folder = folder.absolute()
        self._outputs = folder / "outputs"
        self._outputs.mkdir(parents=True, exist_ok=True)
        self._namespace = namespace
        self._uploads = uploads
        self._slots = 0 if in_process else slots
        self._echo = echo
        self._lock = threading.Lock()
        self._attempts: dict[str, Attempt] = {}
        self._ends: dict[tuple[str, int], int] = {}
        recipe = Recipe(common_environment(slots) | dict(os.environ))
        self._pool = Pool(folder / "runners", recipe, slots)
        self._here = ThisProcess(folder / "runner", debug=True) if in_process else None
        self._stations = self._here or Runners(self._pool, MemoryLimit.for_host(slots))
        # A tiny job needs only one, and is quicker if the others do not compete with it.
        self._pool.warm(min(1, self._slots))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def answer(self, question: ListFiles | Inspect | Publish) -> Reply:
        if isinstance(question, Inspect):
            with self._execution(f"inspect-{threading.get_ident()}") as execution:
                return execution.inspect(question.program)
        try:
            if isinstance(question, Publish):
                self._namespace.publish(question.folder, question.manifest, question.attempts)
                return Published()
            listed = list_files(self._namespace, question)
        except Exception as error:
            return Refused(failure_of(error))
        if sum(file.stamp.size for file in listed.listing.files) > WORTH_EVERY_SLOT:
            self._pool.warm(self._slots)
        return listed

    def run(self, work: Work) -> Outcome:
        with self._execution(work.attempt) as execution:
            return self._debug(work, execution) if self._here else execution.run(work)

    def progress(self, attempt: str) -> float:
        running = self._attempts.get(attempt)
        return running.progress if running else 0.0

    def kill(self, attempt: str) -> None:
        """Stop an attempt, even one whose `run` has yet to be called."""
        self._attempt(attempt).stop()

    def close(self) -> None:
        for attempt in list(self._attempts.values()):
            attempt.stop()
        self._pool.close()
        if self._here:
            self._here.close()

    def _debug(self, work: Work, execution: Execution) -> Outcome:
        """An exception is final here, so a split starts where the last ended, not at a guess."""
        piece = work.pieces[0] if work.pieces else None
        if piece and not piece.exact and (end := self._ends.get((piece.file.path, piece.start))):
            work = replace(work, pieces=(replace(piece, start=end, exact=True),))
        try:
            outcome = execution.run_or_raise(work)
        except Failed as error:
            return Outcome(failure=error.failure)
        if piece and outcome.span:
            self._ends[piece.file.path, piece.end] = outcome.span.end
        return outcome

    def _attempt(self, name: str) -> Attempt:
        with self._lock:
            return self._attempts.setdefault(name, Attempt(self._echo))

    @contextlib.contextmanager
    def _execution(self, name: str) -> Iterator[Execution]:
        supplies = _LocalSupplies(self._namespace, self._uploads, self._outputs)
        try:
            yield Execution(self._stations, supplies, self._attempt(name))
        finally:
            self._attempts.pop(name, None)


def list_files(namespace: Namespace, question: ListFiles) -> Listed:
    return Listed(
        namespace.list(question.patterns, output=question.output, for_reading=question.for_reading)
    )


class _LocalSupplies(Supplies):
    node = NODE

    def __init__(self, namespace: Namespace, uploads: Mapping[str, bytes], outputs: Path) -> None:
        self._namespace = namespace
        self._uploads = uploads
        self._outputs = outputs
        self._open = OpenFile()

    def place_upload(self, upload: Upload, target: Path) -> None:
        target.write_bytes(self._uploads[upload.digest])

    def place_sources(self, work: Work, folder: Path) -> None:
        for source in work.sources:
            (folder / source.attempt).symlink_to(self._outputs / source.attempt)

    def place_side(self, file: DataFile, target: Path) -> None:
        real = self._namespace.locate(file.path, file.copies[NODE])
        if real and real.stat().st_size == file.size:
            target.symlink_to(real)
        else:
            super().place_side(file, target)

    def real_path(self, file: DataFile) -> str | None:
        return self._namespace.real_path(file.path, file.copies[NODE])

    def read(self, file: DataFile, offset: int, length: int, ahead: int = 0) -> bytes:
        return self._open.read(self._namespace, file.path, file.copies[NODE], offset, length)

    def keep(self, work: Work, output: Path) -> None:
        output.rename(self._outputs / work.attempt)

    def stage(self, work: Work, name: str, source: Path) -> None:
        assert work.program.output is not None
        self._namespace.stage(work.program.output, work.program.job, work.attempt, name, source)

    def check_inputs(self) -> None:
        self._open.check()

    def close(self) -> None:
        self._open.close()
