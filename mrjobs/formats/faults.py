"""Records that do not parse: reported in file order, and either fatal or set aside."""

from collections.abc import Callable

from mrjobs.errors import InputError

OnBad = Callable[[InputError], None]

_RECORD_CHARACTERS = 10_000
_VALUE_CHARACTERS = 80


class AmbiguousValue(ValueError):
    """A value has two readings. That is a fault of the whole file, so it is never set aside."""


class Faults:
    """Collects one batch's faults. They are found in several passes, so not in order."""

    def __init__(self, path: str, on_bad: OnBad | None) -> None:
        self._path = path
        self._on_bad = on_bad
        self._found: dict[int, tuple[InputError, bool]] = {}

    def error(self, message: str, line: int = 0, record: str = "") -> InputError:
        return InputError(message, path=self._path, line=line, record=record[:_RECORD_CHARACTERS])

    def add(self, cause: ValueError | str, line: int, record: str) -> None:
        """Note a bad record. Only its first fault counts, unless a later one is fatal."""
        fatal = isinstance(cause, AmbiguousValue)
        if line not in self._found or (fatal and self._on_bad):
            self._found[line] = self.error(str(cause), line, record), fatal

    def report(self) -> None:
        found, self._found = self._found, {}
        for line in sorted(found):
            error, fatal = found[line]
            if fatal or self._on_bad is None:
                raise error
            self._on_bad(error)


def show(value: object) -> str:
    """A value, quoted and short enough for a message."""
    text = repr(value)
    return text if len(text) <= _VALUE_CHARACTERS else text[: _VALUE_CHARACTERS - 1] + "…"


def undecodable(error: UnicodeError, encoding: str) -> str:
    detail = str(error)
    if isinstance(error, UnicodeDecodeError):
        detail = f"byte 0x{error.object[error.start]:02x}"
    return (
        f"not valid {encoding} ({detail}); name the file's encoding, as in "
        "--read encoding=cp1252, or replace such bytes with --read errors=replace"
    )
