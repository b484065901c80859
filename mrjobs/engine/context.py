"""`job`: what a running script can ask about, and tell, its job."""

import math
import numbers
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mrjobs.engine.budget import Budget
from mrjobs.engine.failures import Blame, LimitExceeded
from mrjobs.engine.host import Host
from mrjobs.errors import UsageError
from mrjobs.limits import COUNTERS_PER_TASK
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Failure, HotKey, Piece, Span, Work

if TYPE_CHECKING:
    from mrjobs.matrix.blocked import BlockedMatrix

_COUNTER_NAME_CHARACTERS = 200


class FileSource(NamedTuple):
    """Where one of a mapper's files came from."""

    path: str  # In the dataset.
    nodes: tuple[str, ...]
    input: str


@dataclass
class Task:
    """Everything about the one task that this process is running."""

    work: Work
    code: Path
    host: Host
    budget: Budget
    args: dict[str, Any] = field(default_factory=dict)
    blame: Blame = field(default_factory=Blame)
    may_be_kept: bool = False  # Whether a later job might reuse its output.
    piece: Piece | None = None
    files: dict[Path, Piece] | None = None  # Set while `mapper` runs.
    previous: Callable[[], dict[Any, Any]] | None = None
    matrices: dict[str, "BlockedMatrix"] = field(default_factory=dict)
    # Set while a record might yet be set aside, and its counts with it.
    held_counts: list[tuple[str, int | float]] | None = None
    counters: dict[str, int | float] = field(default_factory=dict)
    bad_records: list[Failure] = field(default_factory=list)
    records_in: int = 0
    span: Span | None = None
    hot_key: HotKey | None = None

    @property
    def output_folder(self) -> Path:
        return self.host.folder / "files"

    def count(self, name: str, amount: int | float) -> None:
        if name not in self.counters:
            _check_counter_name(name, len(self.counters))
        total = self.counters.get(name, 0) + amount
        if not abs(total) < (2**63 if type(total) is int else math.inf):
            raise LimitExceeded(f"the counter {name!r} must stay finite and within 64 bits")
        self.counters[name] = total


def _check_counter_name(name: str, existing: int) -> None:
    if not 0 < len(name) <= _COUNTER_NAME_CHARACTERS or not name.isprintable():
        raise UsageError(
            f"a counter's name must be 1 to {_COUNTER_NAME_CHARACTERS} printable characters, "
            f"not {name!r:.80}"
        )
    if existing >= COUNTERS_PER_TASK:
        raise LimitExceeded(
            f"a task may have at most {COUNTERS_PER_TASK} counters; to count by key, emit pairs"
        )


class Job:
    """Available in every function of a script, and at its top level."""

    def __init__(self) -> None:
        self._running: Task | None = None

    @property
    def _task(self) -> Task:
        if self._running is None:
            raise UsageError("no job is running here; run the script with mrjobs.run(...)")
        return self._running

    @property
    def args(self) -> dict[str, Any]:
        """The job's `--arg` values. Empty outside a job, so that a test can import a script."""
        return self._running.args if self._running else {}

    @property
    def id(self) -> str:
        return self._task.work.program.job

    @property
    def node(self) -> str:
        """The node that this task runs on."""
        return self._task.host.node

    @property
    def file(self) -> str | None:
        """The dataset path being read; None where no file is, as in a reducer."""
        piece = self._piece("file", "job.source(f).path")
        return piece.file.path if piece else None

    @property
    def input(self) -> str | None:
        """The name of the `--input` being read; "" for a positional dataset."""
        piece = self._piece("input", "job.source(f).input")
        return piece.input if piece else None

    @property
    def split(self) -> int | None:
        """The place of the file or split being read among all the job's, counting from 0."""
        if self._task.may_be_kept:
            raise UsageError(
                "job.split changes when files are added, so a script that reads it cannot set "
                "reuse = True"
            )
        piece = self._piece("split", "another map function")
        return piece.rank if piece else None

    @property
    def previous(self) -> dict[Any, Any]:
        """The result of the step before, in a step that reads the dataset again."""
        if self._task.previous is None:
            raise UsageError("job.previous is only for a later step that reads the dataset again")
        return self._task.previous()

    @property
    def read(self) -> ReadOptions:
        return self._task.work.program.read

    @property
    def sides(self) -> tuple[str, ...]:
        """The names of the `--side` inputs."""
        return tuple(self._task.work.program.sides)

    @property
    def output(self) -> str | None:
        """The `--output` folder's dataset path."""
        return self._task.work.program.output

    def source(self, file: Path | str) -> FileSource:
        """The dataset `.path`, the `.nodes` and the `.input` of one of `mapper`'s files."""
        piece = (self._task.files or {}).get(Path(file))
        if piece is None:
            raise UsageError(f"job.source takes one of the files given to mapper, not {file}")
        nodes = piece.file.holders or tuple(piece.file.copies)
        return FileSource(piece.file.path, nodes, piece.input)

    def log(self, text: object) -> None:
        print(text, flush=True)

    def count(self, name: str, n: int | float = 1) -> None:
        """Add `n` to a counter. Each task's counts are taken once, however often it is retried."""
        if type(name) is not str:
            raise TypeError(f"a counter's name must be a str, not {name!r:.80}")
        if type(n) is not int:
            n = _as_number(n)
        task = self._task
        if task.held_counts is None:
            task.count(name, n)
        else:
            task.held_counts.append((name, n))

    def progress(self, fraction: float) -> None:
        """Say how far this task has got, from 0 to 1."""
        self._task.host.progress(min(1.0, max(0.0, float(fraction))))

    def side(self, name: str) -> Path:
        """The local path of a `--side` input or a `--file`."""
        task = self._task
        shipped = [upload.name for upload in task.work.program.files]
        if name in shipped and name not in self.sides:
            return task.code / name
        self._check_side(name, shipped)
        return task.host.side(name)

    def side_file(self, name: str, member: str) -> Path:
        """One file under a `--side` folder. The others are not fetched."""
        self._check_side(name, [])
        return self._task.host.side(name, member)

    def matrix(self, name: str) -> "BlockedMatrix":
        """A `--side` input that is a blocked matrix. Its blocks are fetched as they are used."""
        from mrjobs.matrix.blocked import BlockedMatrix

        matrices = self._task.matrices
        if name not in matrices:
            matrices[name] = BlockedMatrix(lambda member: self.side_file(name, member), name)
        return matrices[name]

    def output_file(self, name: str) -> Path:
        """Where to write a file that becomes part of `--output`. No two tasks may use one name."""
        task = self._task
        if not (task.work.final and self.output):
            raise UsageError("job.output_file needs --output, and is only for a job's last stage")
        if not name or name[0] in "._" or "/" in name or not name.isprintable():
            raise UsageError(f"{name!r} must be a plain file name that starts with neither . nor _")
        task.output_folder.mkdir(exist_ok=True)
        return task.output_folder / name

    def _piece(self, name: str, instead: str) -> Piece | None:
        if self._task.files is not None:
            raise UsageError(f"mapper gets several files, so there is no job.{name}; use {instead}")
        return self._task.piece

    def _check_side(self, name: str, others: list[str]) -> None:
        if name not in self.sides:
            known = ", ".join(map(repr, [*self.sides, *others])) or "none"
            raise UsageError(
                f"no side input {name!r} (this job has {known}); add --side {name}=PATH"
            )


def _as_number(value: Any) -> int | float:
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(f"job.count adds a number, not {value!r:.80}")


job = Job()


@contextmanager
def running(task: Task) -> Iterator[None]:
    """Point `job` at `task`."""
    outer, job._running = job._running, task
    try:
        yield
    finally:
        job._running = outer
