"""Cuts large files into splits and packs small ones, so that tasks are worth their overhead."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import count

import xxhash

from mrjobs import limits
from mrjobs.formats.kinds import is_compressed, is_splittable
from mrjobs.limits import KB, MB
from mrjobs.protocol.spec import JobSpec
from mrjobs.protocol.work import Failure, Piece, Shape
from mrjobs.scheduling.dataset import Found
from mrjobs.scheduling.plans import TaskPlan
from mrjobs.scheduling.questions import Unanswerable

_LIGHTEST, _HEAVIEST = 1 * MB, 64 * MB
# Python's time for a byte is hard to foresee, so a second task evens the slots out. Frames take a
# tenth as long, and for them it would cost more than it saves.
_TASKS_PER_SLOT, _FRAME_TASKS_PER_SLOT = 2, 1
_HEAVIEST_OF_FRAMES = 128 * MB
_FILE_WEIGHT = 4 * KB  # Opening a file costs about as much as reading this much of it.
_COMPRESSION = 4
_MAPPER_FILES, _READER_FILES = 50, 5000
# Kept map output is found again only if a file is cut the same way whatever else is there.
_STABLE_WEIGHT, _STABLE_SPLITS = 8 * MB, 4


@dataclass(slots=True)
class _Pack:
    files: list[Found] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    weight: int = 0


def pack(
    inputs: Sequence[tuple[Found, str]], spec: JobSpec, shape: Shape, slots: int
) -> list[TaskPlan]:
    """Tasks for these files, each with its input's name, which come in input order."""
    return _Packer(inputs, spec, shape, slots).tasks()


class _Packer:
    def __init__(
        self, inputs: Sequence[tuple[Found, str]], spec: JobSpec, shape: Shape, slots: int
    ) -> None:
        self._inputs = inputs
        self._spec = spec
        self._forms = {stage.form for stage in shape.stages if stage.form}
        self._stable = shape.reuse and spec.reuse
        default = _MAPPER_FILES if "mapper" in self._forms else _READER_FILES
        self._most_files = spec.partition_max or default
        self._weights = [_weight(found) for found, _ in inputs]
        even = _even_share(sum(self._weights), slots, self._forms)
        self._target = spec.split_size or (_STABLE_WEIGHT if self._stable else even)
        self._ranks = count()
        self._open: dict[object, _Pack] = {}
        self._tasks: list[TaskPlan] = []

    def tasks(self) -> list[TaskPlan]:
        for (found, name), weight in zip(self._inputs, self._weights, strict=True):
            ranges = list(self._ranges(found)) if self._may_split(found) else []
            if len(ranges) > 1:
                self._add_splits(found, name, ranges)
            else:
                self._add_whole(found, name, weight)
        for key in list(self._open):
            self._close(key)
        self._check_count(0)
        return sorted(self._tasks, key=lambda task: task.pieces[0].rank)

    def _may_split(self, found: Found) -> bool:
        is_large = found.size > self._target or len(found.located) > 1
        return is_large and all(is_splittable(found.path, self._spec.read, f) for f in self._forms)

    def _ranges(self, found: Found) -> Iterator[tuple[int, int, tuple[str, ...]]]:
        size = self._target
        if self._stable and not self._spec.split_size:
            size = min(max(math.ceil(found.size / _STABLE_SPLITS), _STABLE_WEIGHT), _HEAVIEST)
        self._check_count(found.size // size)
        for extent in found.extents:
            length = extent.end - extent.start
            # A size that the user chose is kept to the byte; ours is evened out.
            step = self._spec.split_size or math.ceil(length / max(1, round(length / size)))
            for start in range(extent.start, extent.end, max(1, step)):
                yield start, min(start + step, extent.end), extent.holders

    def _add_splits(
        self, found: Found, name: str, ranges: list[tuple[int, int, tuple[str, ...]]]
    ) -> None:
        file = found.file
        for start, end, holders in ranges:
            piece = Piece(file, name, start, end, next(self._ranks))
            size = end - start
            self._tasks.append(TaskPlan((piece,), size, size, dict.fromkeys(holders, size)))

    def _add_whole(self, found: Found, name: str, weight: int) -> None:
        file = found.file
        key = (tuple(file.copies), file.holders)
        pack = self._open.get(key)
        if pack and self._is_better_apart(pack, weight):
            self._close(key)
            pack = None
        if pack is None:
            pack = self._open[key] = _Pack()
        pack.files.append(found)
        pack.pieces.append(Piece(file, name, 0, file.size, next(self._ranks)))
        pack.weight += weight
        if len(pack.pieces) >= self._most_files or self._ends_pack(pack, file.path, weight):
            self._close(key)

    def _is_better_apart(self, pack: _Pack, weight: int) -> bool:
        """Whether one more file would leave a pack further from the target than it is."""
        if self._stable:
            return weight >= self._target
        return pack.weight + weight / 2 > self._target

    def _ends_pack(self, pack: _Pack, path: str, weight: int) -> bool:
        if not self._stable:
            return pack.weight >= self._target
        # The file itself decides, so a new file changes only the pack that it falls into.
        chance = max(weight / self._target, 1 / self._most_files)
        is_boundary = xxhash.xxh3_64_intdigest(path.encode()) < chance * 2**64
        return is_boundary or pack.weight >= 3 * self._target

    def _close(self, key: object) -> None:
        pack = self._open.pop(key)
        size = sum(piece.end for piece in pack.pieces)
        shares = _shares(pack.files, size)
        self._tasks.append(TaskPlan(tuple(pack.pieces), size, pack.weight, shares))

    def _check_count(self, more: int) -> None:
        if len(self._tasks) + more > limits.TASKS_PER_JOB:
            problem = (
                f"the job would have over {limits.TASKS_PER_JOB:,} tasks; "
                "raise --split-size or --partition-max"
            )
            raise Unanswerable(Failure("limit", problem))


def _shares(files: Sequence[Found], size: int) -> dict[str, int]:
    """The bytes that each node holds of a pack, whose files all have the same holders."""
    if all(found.blocks is None for found in files):
        return dict.fromkeys(files[0].holders, size)
    shares: Counter[str] = Counter()
    for found in files:
        shares.update(found.shares)
    return dict(shares)


def _weight(found: Found) -> int:
    return found.size * (_COMPRESSION if is_compressed(found.path) else 1) + _FILE_WEIGHT


def _even_share(total: int, slots: int, forms: Set[str]) -> int:
    """A task's weight such that the tasks fill every slot a whole number of times."""
    fewest, heaviest = _TASKS_PER_SLOT, _HEAVIEST
    if forms == {"map_batch"}:
        fewest, heaviest = _FRAME_TASKS_PER_SLOT, _HEAVIEST_OF_FRAMES
    waves = max(fewest, math.ceil(total / (slots * heaviest)))
    return max(_LIGHTEST, math.ceil(total / (slots * waves)))
