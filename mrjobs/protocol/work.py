"""What one attempt at a task is given, and what it returns."""

from typing import Literal

from msgspec import Struct

from mrjobs.protocol.files import DataFile, OutputFile
from mrjobs.protocol.spec import ReadOptions, TableFormat, Upload

BUCKETS = 1024
"""Map output is indexed by this many buckets of keys, however many reducers read it."""

MapForm = Literal["mapper", "map_line", "map_record", "map_batch"]


class Side(Struct, frozen=True):
    """A `--side` input: the file at `path`, or the files under it."""

    path: str
    files: tuple[DataFile, ...]


class Program(Struct, frozen=True, kw_only=True):
    """All that a script's behaviour may depend on, apart from its input."""

    job: str
    owner: str = ""
    trusted: bool = True  # May run on a node that cannot confine it.
    script: Upload | None = None
    builtin: str | None = None
    files: tuple[Upload, ...] = ()
    args: str = "{}"
    sides: dict[str, Side] = {}
    input_names: tuple[str, ...] = ()
    read: ReadOptions = ReadOptions()
    max_bad_records: int = 0
    timeout: float = 3600.0
    memory: int | None = None
    output: str | None = None
    output_format: TableFormat = "parquet"


class StageShape(Struct, frozen=True):
    """One stage: a task reads the dataset if `form` is set, and otherwise reduces.

    A reduce stage also runs the `map_pair` of the next round, so each round adds one stage.
    A dataset stage other than the first gets the whole output of the stage before it.
    """

    name: str
    form: MapForm | None = None


class Shape(Struct, frozen=True, kw_only=True):
    """What a runner learnt from loading a script."""

    stages: tuple[StageShape, ...]
    key_names: tuple[str, ...] = ()
    order: Literal["key", "input"] = "key"
    reuse: bool = False


class Piece(Struct, frozen=True, array_like=True):
    """A file, or one split of it: the records that begin in `start <= offset < end`."""

    file: DataFile
    input: str
    start: int
    end: int
    rank: int  # Place among all the job's pieces, in input order.
    exact: bool = False  # `start` is known to be a record's first byte, so need not be guessed.


class Source(Struct, frozen=True, array_like=True):
    """The committed output of a task in the stage before."""

    attempt: str
    node: str
    # Its rows carry the index of their piece; this gives each piece's rank. Output without
    # pieces (a later round's) has index 0 throughout, and one rank.
    ranks: tuple[int, ...]


class Work(Struct, frozen=True, kw_only=True):
    attempt: str
    program: Program
    stage: int
    index: int
    final: bool  # Its output is the job's result, or goes to `program.output`.
    pieces: tuple[Piece, ...] = ()
    sources: tuple[Source, ...] = ()
    buckets: tuple[int, int] = (0, BUCKETS)  # Of the sources: from the first, up to the second.
    reusable: bool = False  # The node may answer from, and add to, its store of kept map output.
    output_via: str | None = None  # The node that exports `program.output`'s root, if shared.


FailureKind = Literal[
    # These would happen again anywhere, so they end the job.
    "script",  # The script raised, or is not a valid job.
    "input",  # A file is malformed, changed or missing.
    "limit",  # Time, memory or another stated limit.
    # These are retried.
    "crash",  # The runner died or gave up; the script or the host may be to blame.
    "node",  # The host's own trouble, such as a full disk, or it was lost.
    "read",  # No copy of an input file could be reached.
    "fetch",  # Output of the stage before is gone or damaged: its producer is charged.
    # Stopped on request.
    "cancelled",
]


class Failure(Struct, frozen=True, omit_defaults=True):
    kind: FailureKind
    message: str
    traceback: str = ""  # The script's own frames only.
    script_line: int = 0
    path: str = ""
    line: int = 0  # From a runner it counts within the piece; the scheduler makes it absolute.
    record: str = ""
    sources: tuple[str, ...] = ()  # For "fetch": the attempts whose output could not be used.
    unreachable: tuple[str, ...] = ()  # For "fetch" and "read": nodes that did not answer at all.

    @property
    def is_final(self) -> bool:
        """Whether it would happen again anywhere, so that another try is no use."""
        return self.kind in ("script", "input", "limit")

    def __str__(self) -> str:
        place = f"{self.path}, line {self.line}" if self.line else self.path
        parts = (
            self.traceback.rstrip() or self.message,
            place and f"while reading {place}",
            self.record and f"record: {self.record}",
        )
        return "\n".join(part for part in parts if part)


class Span(Struct, frozen=True, array_like=True):
    """Where a split really began and ended, and how many lines lie between."""

    start: int
    end: int
    lines: int


class HotKey(Struct, frozen=True):
    key: str
    values: int


class Outcome(Struct, frozen=True, kw_only=True, omit_defaults=True):
    failure: Failure | None = None
    # For a task whose one piece is part of a file. On failure only its start is meaningful.
    span: Span | None = None
    records_in: int = 0
    records_out: int = 0
    output_bytes: int = 0
    digest: str = ""  # Of the output: a re-run with another digest invalidates its readers.
    counters: dict[str, int | float] = {}
    bad_records: tuple[Failure, ...] = ()
    hot_key: HotKey | None = None  # The key with most values in a reduce task.
    files: tuple[OutputFile, ...] = ()  # Written for `--output`.
    # The rest is filled in outside the runner.
    log: str = ""
    seconds: float = 0.0
    peak_memory: int = 0
    remote_bytes: int = 0
    remote_seconds: float = 0.0
    reused: bool = False


class Sample(Struct, frozen=True, kw_only=True):
    """What a script emits for the first records of a file. Keys and values are `repr`s."""

    records: int = 0
    pairs: tuple[tuple[str, str], ...] = ()
    emitted: int = 0
    log: str = ""
    failure: Failure | None = None
