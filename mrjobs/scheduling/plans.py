"""What is decided once about a job and its tasks, and stored so that it can be resumed."""

from typing import Literal

from msgspec import Struct

from mrjobs.protocol.spec import JobSpec
from mrjobs.protocol.work import BUCKETS, Outcome, Piece, Program, Shape, Side

AttemptState = Literal["running", "held", "succeeded", "failed", "lost", "cancelled", "discarded"]


class Request(Struct, frozen=True):
    """A job as the scheduler is asked to run it."""

    id: str
    spec: JobSpec
    owner: str = ""
    trusted: bool = True
    run: int = 1
    reads_sidecar: bool = False  # See `sidecars`.

    def program(self, sides: dict[str, Side]) -> Program:
        spec = self.spec
        return Program(
            job=self.id,
            owner=self.owner,
            trusted=self.trusted,
            script=spec.script,
            builtin=spec.builtin,
            files=spec.files,
            args=spec.args,
            sides=sides,
            input_names=tuple(spec.inputs),
            read=spec.read,
            max_bad_records=spec.max_bad_records,
            timeout=spec.timeout,
            memory=spec.memory,
            output=spec.output,
            output_format=spec.output_format,
        )


class JobPlan(Struct, frozen=True, kw_only=True):
    shape: Shape
    sides: dict[str, Side] = {}
    files: int = 0
    files_by_node: dict[str, int] = {}
    input_bytes: int = 0
    missed: tuple[str, ...] = ()
    unmatched_hosts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    output_via: str | None = None
    # From here on some node may show the output folder, so no part may be computed again.
    publishing: bool = False


class TaskPlan(Struct, frozen=True, omit_defaults=True):
    pieces: tuple[Piece, ...] = ()
    size: int = 0  # Bytes of input.
    weight: int = 1  # What it is expected to cost, in bytes of plain input.
    shares: dict[str, int] = {}  # How many of its bytes each node holds.
    buckets: tuple[int, int] = (0, BUCKETS)

    @property
    def paths(self) -> list[str]:
        return [piece.file.path for piece in self.pieces]

    @property
    def label(self) -> str:
        if not self.pieces:
            return f"buckets {self.buckets[0]} to {self.buckets[1] - 1}"
        first, others = self.pieces[0], len(self.pieces) - 1
        if others:
            return f"{first.file.path} and {others:,} more"
        if first.end - first.start < first.file.size:
            return f"{first.file.path}, bytes {first.start:,} to {first.end:,}"
        return first.file.path


class PastAttempt(Struct, frozen=True, kw_only=True):
    """An attempt as the database remembers it."""

    id: str
    stage: int
    index: int
    number: int
    run: int
    node: str
    incarnation: int
    slot: int
    state: AttemptState
    started: float
    finished: float | None
    outcome: Outcome | None
