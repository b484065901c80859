"""What a job reports of itself, while it runs and when it is done."""

from typing import Literal

from msgspec import Struct

from mrjobs.protocol.work import Failure, HotKey


class Phase(Struct, frozen=True):
    """Progress of one stage. `total` is 0 until its tasks are known."""

    name: str
    total: int = 0
    done: int = 0
    running: int = 0
    fraction: float = 0.0


class Summary(Struct, frozen=True, kw_only=True):
    """Figures over the committed attempts. Replaced as a whole, so nothing is counted twice."""

    phases: tuple[Phase, ...] = ()
    waiting: str = ""  # Why tasks wait, in words.
    seconds_left: float | None = None
    files: int = 0
    files_by_node: dict[str, int] = {}
    input_bytes: int = 0
    local_bytes: int = 0
    remote_bytes: int = 0
    reused_bytes: int = 0
    shuffle_bytes: int = 0
    records_in: int = 0
    result_rows: int = 0
    skipped_records: int = 0
    counters: dict[str, int | float] = {}
    hot_key: HotKey | None = None
    missed: tuple[str, ...] = ()  # What `--allow-missing` went on without.
    unmatched_hosts: tuple[str, ...] = ()  # Block holders that are no node.
    notes: tuple[str, ...] = ()  # For the user, such as "dataset matched no files".
    bad_records: tuple[Failure, ...] = ()  # Only from `run`: a server keeps them with the job.


class ResultPart(Struct, frozen=True, array_like=True):
    """One final task's output, in a file named after its attempt."""

    attempt: str
    rows: int
    ranks: tuple[int, ...]


class ResultManifest(Struct, frozen=True, kw_only=True):
    version: int = 1
    parts: tuple[ResultPart, ...] = ()
    order: Literal["key", "input"] = "key"
    key_names: tuple[str, ...] = ()
