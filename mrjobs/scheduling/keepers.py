"""Remembers which node kept a task's map output, so that a re-run goes there and finds it.

Only a hint: the node itself decides whether what it kept still fits, and a miss just recomputes.
"""

import msgspec
import xxhash
from msgspec.structs import replace

from mrjobs.scheduling.state import Stage, Task, World

_MOST_HINTS = 1_000_000


def is_reusable(stage: Stage) -> bool:
    job = stage.job
    wanted = job.plan.shape.reuse and job.request.spec.reuse
    return wanted and not (stage.index or stage.writes_output)


def steer(world: World, stage: Stage) -> None:
    """Have each task prefer the node that last ran the same work."""
    if not is_reusable(stage) or len(world.nodes) == 1:
        return
    program = xxhash.xxh3_64_intdigest(msgspec.msgpack.encode(replace(stage.job.program, job="")))
    others = {name: frozenset(world.nodes.keys() - {name}) for name in world.nodes}
    for task in stage.tasks:
        pieces = [(piece.file, piece.input, piece.start, piece.end) for piece in task.plan.pieces]
        task.key = xxhash.xxh3_64_intdigest(msgspec.msgpack.encode(pieces), seed=program)
        if (keeper := world.keepers.get(task.key)) in others:
            task.non_keepers = others[keeper]


def note(world: World, task: Task, node: str) -> None:
    if task.key is None:
        return
    world.keepers[task.key] = node
    world.keepers.move_to_end(task.key)
    if len(world.keepers) > _MOST_HINTS:
        world.keepers.popitem(last=False)
