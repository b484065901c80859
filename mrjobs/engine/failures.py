"""From an exception to a `Failure` that a user can act on."""

import errno
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from mrjobs.engine.packing import Unsupported
from mrjobs.engine.taskfile import DamagedOutput
from mrjobs.errors import InputError, MrjobsError, Unreachable, UsageError
from mrjobs.protocol.work import Failure, FailureKind, Source

_RECORD_CHARACTERS = 2000
_MESSAGE_CHARACTERS = 4000
_TRACEBACK_CHARACTERS = 16_000


class InvalidScript(UsageError):
    """A script that loads, but is not a job."""

    def __init__(self, message: str, function: object = None) -> None:
        super().__init__(message)
        self.line = first_line(function)


class LimitExceeded(MrjobsError):
    """A stated limit was passed."""


def first_line(function: object) -> int:
    return getattr(getattr(function, "__code__", None), "co_firstlineno", 0)


def is_the_hosts_fault(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    # Polars reports its own failed writes with no errno.
    return isinstance(error, OSError) and "No space left on device" in str(error)


def is_the_records_fault(error: Exception) -> bool:
    """Whether the record that was being mapped may be set aside for this."""
    elsewhere = (InputError, Unreachable, DamagedOutput, LimitExceeded, MemoryError)
    return not isinstance(error, elsewhere) and not is_the_hosts_fault(error)


class Blame:
    """What a task was working on when an exception passed through it. The innermost note stands."""

    def __init__(self) -> None:
        self._error: BaseException | None = None
        self._details: dict[str, Any] = {}
        self._hint = ""

    def on_record(
        self, error: BaseException, path: str, line: int = 0, record: str = "", hint: str = ""
    ) -> None:
        self._note(error, hint, path=path, line=line, record=record)

    def on_key(self, error: BaseException, key: object, function: Callable[..., Any]) -> None:
        self._note(error, "", record=f"key {key!r}", script_line=first_line(function))

    @contextmanager
    def fetching(self, source: Source) -> Iterator[None]:
        try:
            yield
        except (DamagedOutput, Unreachable, InputError) as error:
            self._note(error, "", kind="fetch", sources=(source.attempt,))
            raise

    def _note(self, error: BaseException, hint: str, **details: Any) -> None:
        if error is not self._error:
            self._error, self._hint, self._details = error, hint, details

    def failure(self, error: BaseException, script: str, files: Collection[str]) -> Failure:
        """`files` are the paths of the job's own code, and `script` the main one's name."""
        noted = error is self._error
        failure = _describe(error, script, files, self._hint if noted else "")
        details = dict(self._details) if noted else {}
        if failure.script_line:
            details.pop("script_line", None)
        if failure.path:
            details = {name: details[name] for name in ("kind", "sources") if name in details}
        failure = replace(failure, **details)
        return replace(
            failure,
            message=_clean(failure.message, _MESSAGE_CHARACTERS),
            traceback=_clean(failure.traceback, _TRACEBACK_CHARACTERS),
            record=_clean(failure.record, _RECORD_CHARACTERS),
        )


def _describe(error: BaseException, script: str, files: Collection[str], hint: str) -> Failure:
    if isinstance(error, InputError):
        return Failure(
            "input", error.message, path=error.path, line=error.line, record=error.record
        )
    if isinstance(error, InvalidScript):
        return Failure("script", str(error), script_line=error.line)
    report = traceback.TracebackException.from_exception(error)
    _keep_own_frames(report, files)
    lines = [frame.lineno or 0 for frame in report.stack if frame.filename == script]
    line = lines[-1] if lines else 0
    if isinstance(error, MrjobsError):
        return Failure(_kind(error), str(error), script_line=line)
    message = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    if isinstance(error, SyntaxError) and error.filename in files:
        report.filename = Path(str(error.filename)).name
        message = f"{type(error).__name__}: {error.msg} ({report.filename}, line {error.lineno})"
        line = (error.lineno or 0) if report.filename == script else line
    elif isinstance(error, SystemExit):
        message = f"the script called exit({error.code!r})"
    text = "".join(report.format()) if report.stack or isinstance(error, SyntaxError) else ""
    if not text and not isinstance(error, Unsupported | MemoryError | OSError):
        traceback.print_exception(error)  # None of it is the script's, so it goes to the log.
    if hint:
        message, text = f"{message}\n{hint}", text and f"{text}{hint}\n"
    return Failure(_kind(error), message, text, line)


def _kind(error: BaseException) -> FailureKind:
    if isinstance(error, MemoryError | LimitExceeded):
        return "limit"
    if isinstance(error, Unreachable):
        return "read"
    # A source's damage is noted by `Blame.fetching`; any other file was this node's own spill.
    return "node" if isinstance(error, DamagedOutput) or is_the_hosts_fault(error) else "script"


def _keep_own_frames(report: traceback.TracebackException, files: Collection[str]) -> None:
    report.stack[:] = [frame for frame in report.stack if frame.filename in files]
    for frame in report.stack:
        frame.filename = Path(frame.filename).name
    for linked in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if linked is not None:
            _keep_own_frames(linked, files)


def _clean(text: str, limit: int) -> str:
    """Text that is short enough to store, and valid Unicode."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} … {text[-limit // 2 :]}"
    return text.encode("utf-8", "backslashreplace").decode()
