"""Runs one task of a cluster's job in this process, for `mrjobs replay`."""

import contextlib
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from mrjobs.errors import UsageError
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.spec import Upload
from mrjobs.protocol.work import Outcome, Work
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.execute import Execution
from mrjobs.runner.machine import NODE
from mrjobs.runner.stations import ThisProcess
from mrjobs.runner.supplies import Supplies

Reader = Callable[[DataFile, int, int], bytes]


def run_here(work: Work, uploads: Mapping[str, bytes], read: Reader) -> Outcome:
    """The script's own exception propagates. The task's output is thrown away."""
    with (
        tempfile.TemporaryDirectory(prefix="mrjobs-replay-") as folder,
        contextlib.closing(ThisProcess(Path(folder, "runner"), debug=True)) as here,
    ):
        return Execution(here, _Fetched(uploads, read), Attempt()).run_or_raise(work)


class _Fetched(Supplies):
    node = NODE

    def __init__(self, uploads: Mapping[str, bytes], read: Reader) -> None:
        self._uploads = uploads
        self._read = read

    def place_upload(self, upload: Upload, target: Path) -> None:
        target.write_bytes(self._uploads[upload.digest])

    def place_sources(self, work: Work, folder: Path) -> None:
        raise UsageError("this task reads an earlier stage's output, so it cannot be replayed")

    def read(self, file: DataFile, offset: int, length: int, ahead: int = 0) -> bytes:
        return self._read(file, offset, length)

    def keep(self, work: Work, output: Path) -> None:
        pass

    def stage(self, work: Work, name: str, source: Path) -> None:
        pass
