"""Which kind of failure an error outside the script is. The kind decides about a retry."""

import logging

from mrjobs.errors import InputError, MrjobsError, Unreachable
from mrjobs.protocol.work import Failure

log = logging.getLogger(__name__)


class Failed(Exception):
    """Ends an attempt with `failure`, from wherever it had got to."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


def failure_of(error: Exception) -> Failure:
    if isinstance(error, Failed):
        return error.failure
    if isinstance(error, InputError):
        return Failure("input", error.message, path=error.path)
    if isinstance(error, Unreachable):
        return Failure("read", str(error))
    if isinstance(error, MrjobsError):
        return Failure("input", str(error))
    if isinstance(error, OSError):
        return Failure("node", f"this host could not do its part: {error.strerror or error}")
    log.error("unexpected error", exc_info=error)
    return Failure("node", f"unexpected {type(error).__name__} outside the script: {error}")
