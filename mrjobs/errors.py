"""The errors that cross layers. Each message names the cause and, where there is one, the fix."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mrjobs.protocol.work import Failure


class MrjobsError(Exception):
    """Something a user can act on. Commands print it without a traceback."""


class UsageError(MrjobsError, ValueError):
    """A wrong call. `field` names the option at fault, so a form can show it in place."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class InputError(MrjobsError, ValueError):
    """A file is not what the job needs: malformed, ambiguous, or changed since it was listed.

    `line` counts from 1 at the start of the split being read, and is 0 when no line is at fault.
    Only the scheduler knows how many lines came before, so `message` itself holds no line number.
    """

    def __init__(self, message: str, *, path: str = "", line: int = 0, record: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.path = path
        self.line = line
        self.record = record

    def __str__(self) -> str:
        place = f"{self.path}, line {self.line}" if self.line else self.path
        return f"{place}: {self.message}" if place else self.message


class Unreachable(MrjobsError):
    """A host or service did not deliver. Another try, or another copy, may work."""


class JobFailed(MrjobsError):
    """A job ended without a result. `failure` says why, when the job got far enough to know."""

    def __init__(self, message: str, failure: "Failure | None" = None) -> None:
        super().__init__(message)
        self.failure = failure
