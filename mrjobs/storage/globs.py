"""Many globs matched at once, one name at a time, so that a walk enters only what could match.

The patterns share a tree of steps. A `Position` is the set of steps that a path has reached, and
is empty when nothing at or under that path can match.
"""

import fnmatch
import re
from collections.abc import Container, Iterable
from functools import cached_property

from mrjobs.errors import UsageError
from mrjobs.limits import BRACE_ALTERNATIVES, PATTERN_CHARACTERS
from mrjobs.storage.names import is_hidden

_WILDCARD = re.compile(r"[*?]|\[[^/]+\]")
_CLASSES = {
    "[:alnum:]": "A-Za-z0-9",
    "[:alpha:]": "A-Za-z",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9A-Fa-f",
}


def split_pattern(pattern: str) -> list[str]:
    _check(pattern)
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise UsageError(f"{pattern!r}: a dataset cannot go up a folder with '..'", "datasets")
    return parts


def _check(pattern: str) -> None:
    if len(pattern) > PATTERN_CHARACTERS:
        raise UsageError(
            f"{pattern[:40]!r}... is longer than the limit of {PATTERN_CHARACTERS:,} characters",
            "datasets",
        )
    if re.search("[\0\ud800-\udc7f\udd00-\udfff]", pattern):
        raise UsageError(f"{pattern!r} holds a character that no file name can", "datasets")


def has_wildcard(text: str) -> bool:
    return _WILDCARD.search(text) is not None or _alternatives(text) != [text]


def spell_out(pattern: str) -> list[list[str]]:
    """The pattern as lists of parts: several, if braces change how many folders deep it goes."""
    parts = split_pattern(pattern)
    if "{" not in pattern:
        return [parts]
    whole = _alternatives(pattern)
    if any(_changes_depth(part) for part in parts):
        return [split_pattern(alternative) for alternative in whole]
    return [parts]


def _changes_depth(part: str) -> bool:
    if part.count("{") != part.count("}"):
        return True
    return "{" in part and not {"", ".", "..", "**"}.isdisjoint(_alternatives(part))


def _alternatives(text: str) -> list[str]:
    if "{" not in text:
        return [text]
    import bracex

    # A backslash is an ordinary character here. The letter keeps empty alternatives in the list.
    guarded = "x" + text.replace("\\", "\\\\")
    try:
        return [found[1:] for found in bracex.expand(guarded, limit=BRACE_ALTERNATIVES)]
    except (bracex.ExpansionLimitException, RecursionError, ValueError, OverflowError):
        raise UsageError(
            f"the braces in {text[:80]!r} give more than the limit of "
            f"{BRACE_ALTERNATIVES:,} alternatives",
            "datasets",
        ) from None


def _compile(glob: str) -> re.Pattern[str]:
    for name, members in _CLASSES.items():
        glob = glob.replace(name, members)
    return re.compile(fnmatch.translate(re.sub(r"\[\^(?=[^/]+\])", "[!", glob)))


class _Step:
    """Where some patterns are after a number of parts. `text` is the last of those parts."""

    def __init__(self, text: str = "") -> None:
        self.text = text
        self.named: dict[str, _Step] = {}
        self.wild: dict[str, _Step] = {}
        self.deep: _Step | None = None  # After `**`.
        self.ends: list[int] = []

    def then(self, part: str) -> "_Step":
        if part == "**":
            self.deep = self if self.text == "**" else self.deep or _Step(part)
            return self.deep
        steps = self.wild if has_wildcard(part) else self.named
        if part not in steps:
            steps[part] = _Step(part)
        return steps[part]

    @cached_property
    def contents(self) -> "_Step":
        """Patterns that end at a folder take everything in it."""
        step = _Step("**")
        step.ends = self.ends
        return step

    @cached_property
    def _choices(self) -> tuple[set[str], list[tuple[str, re.Pattern[str]]]]:
        choices = _alternatives(self.text)
        globs = [(choice, _compile(choice)) for choice in choices if _WILDCARD.search(choice)]
        return {choice for choice in choices if not _WILDCARD.search(choice)}, globs

    def accepts(self, name: str) -> bool:
        names, globs = self._choices
        for glob, regex in globs:
            if regex.match(name) and not is_hidden(name, glob):
                return True
        return name in names


class Position:
    """How far every pattern has got along one path."""

    def __init__(self, steps: Iterable[_Step], taken_as_names: Container[str] = ()) -> None:
        reached = set(steps)
        self.steps = frozenset(reached | {step.deep for step in reached if step.deep})
        self.patterns = tuple(sorted({index for step in self.steps for index in step.ends}))
        self._taken_as_names = taken_as_names
        self._next: dict[tuple[_Step, ...], Position] = {}

    @classmethod
    def start(cls, patterns: Iterable[tuple[int, str]]) -> "Position":
        first = _Step()
        for index, pattern in patterns:
            for parts in spell_out(pattern):
                step = first
                for part in parts:
                    step = step.then(part)
                step.ends.append(index)
        return cls([first])

    def __bool__(self) -> bool:
        return bool(self.steps)

    @cached_property
    def names(self) -> dict[str, list[_Step]]:
        """The names asked for outright in this folder."""
        names: dict[str, list[_Step]] = {}
        for step in self.steps:
            taken = (after for after in step.wild.values() if self._is_name(after))
            for after in (*step.named.values(), *taken):
                names.setdefault(after.text, []).append(after)
        return names

    @cached_property
    def _wild(self) -> list[_Step]:
        return [
            after for step in self.steps for after in step.wild.values() if not self._is_name(after)
        ]

    @cached_property
    def _deep(self) -> tuple[_Step, ...]:
        """The steps that take any name that is not hidden."""
        loops = (step for step in self.steps if step.text == "**")
        return (*loops, *(step.contents for step in self.steps if step.ends and step.text != "**"))

    def _is_name(self, step: _Step) -> bool:
        # A stray file called `*.csv` must not stand in for all the others.
        return step.text in self._taken_as_names and "*" not in step.text

    @property
    def only_names(self) -> bool:
        """Whether `names` is all that can match in this folder, so it need not be scanned."""
        return not self._wild and not self._deep

    def among(self, names: Container[str]) -> "Position":
        """In a folder that has a file called `d[1].txt`, that text means the file."""
        if any(step.text in names for step in self._wild):
            return Position(self.steps, names)
        return self

    def step(self, name: str) -> "Position":
        reached = self._deep if self._deep and not is_hidden(name) else ()
        for step in self._wild:
            if step.accepts(name):
                reached += (step,)
        if name in self.names:
            reached += tuple(self.names[name])
        position = self._next.get(reached)
        if position is None:
            position = self._next[reached] = Position(reached)
        return position

    def enter(self, path: str) -> "Position":
        position = self
        for name in path.split("/"):
            position = position.step(name)
        return position
