"""Answers what a runner asks for during one attempt, and nothing beyond that attempt's input."""

import os

from mrjobs.errors import InputError, MrjobsError
from mrjobs.protocol.work import Failure, Piece, Program
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.failures import failure_of
from mrjobs.runner.remote import LARGEST_READ
from mrjobs.runner.supplies import Supplies
from mrjobs.runner.wire import Denied, Given, Progress, Read, Request, Response
from mrjobs.runner.workspace import JobFiles, NoSuchSide


class Servant:
    """`trouble` is why some input was not delivered. It stands even if the script carries on."""

    def __init__(
        self,
        program: Program,
        pieces: tuple[Piece, ...],
        files: JobFiles,
        supplies: Supplies,
        attempt: Attempt,
    ) -> None:
        self.trouble: Failure | None = None
        self._program = program
        self._inputs = {piece.file.path: piece.file for piece in pieces}
        self._files = files
        self._supplies = supplies
        self._attempt = attempt

    def local_files(self) -> dict[str, bytes]:
        found = ((path, self._supplies.real_path(file)) for path, file in self._inputs.items())
        return {path: os.fsencode(real) for path, real in found if real}

    def send(self, note: Progress) -> None:
        if 0 <= note.fraction <= 1:
            self._attempt.progress = note.fraction

    def ask(self, request: Request) -> Response:
        try:
            if isinstance(request, Read):
                return Given(self._read(request))
            return Given(
                bytes(self._files.side(self._program, request.name, request.member, self._supplies))
            )
        except NoSuchSide as error:
            return Denied(failure_of(error))
        except Exception as error:
            self.trouble = failure_of(error)
            return Denied(self.trouble)

    def check_inputs(self) -> None:
        try:
            self._supplies.check_inputs()
        except MrjobsError as error:
            self.trouble = self.trouble or failure_of(error)

    def _read(self, request: Read) -> bytes:
        sizes = (request.length, request.ahead)
        valid = 0 <= request.offset < 1 << 62 and all(0 <= size <= LARGEST_READ for size in sizes)
        if request.path not in self._inputs or not valid:
            raise InputError("is not this task's to read", path=request.path)
        return self._supplies.read(self._inputs[request.path], request.offset, *sizes)
