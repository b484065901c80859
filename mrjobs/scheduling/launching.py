"""Turns a placement into an attempt, and an attempt into the message that starts it."""

from msgspec.structs import replace

from mrjobs.protocol.messages import Launch
from mrjobs.protocol.work import Source, Work
from mrjobs.scheduling import keepers, ledger
from mrjobs.scheduling.events import AttemptStarted
from mrjobs.scheduling.state import Attempt, Node, Stage, Task, World


def launch(world: World, task: Task, node: Node, reason: str) -> None:
    taken = {attempt.slot for attempt in node.running.values()}
    slot = next(slot for slot in range(len(taken) + 1) if slot not in taken)
    task.attempts += 1
    attempt = Attempt(
        world.outside.new_id(), task, task.attempts, node.name, node.incarnation, slot, reason,
        started=world.now, sent=world.now, exact=_is_told_its_start(task),
    )  # fmt: skip
    world.instructions.append(AttemptStarted(task.stage.job, attempt))
    ledger.begin(world, attempt)
    send(world, attempt)


def send(world: World, attempt: Attempt) -> None:
    """Also the repair for a lost launch or a lost report: the node knows which it was."""
    work = work_of(attempt)
    before = attempt.task.stage.before
    names = set(before.source_nodes) if before else set()
    if work.pieces:
        names.update(work.pieces[0].file.copies)
    for side in work.program.sides.values():
        names.update(name for file in side.files for name in file.copies)
    if work.output_via:
        names.add(work.output_via)
    attempt.sent = world.now
    world.send(attempt.node, Launch(work, attempt.incarnation, world.addresses(names)))


def work_of(attempt: Attempt) -> Work:
    task = attempt.task
    stage = task.stage
    job = stage.job
    pieces = task.plan.pieces
    if attempt.exact:
        pieces = (replace(pieces[0], start=task.start, exact=True),)
    return Work(
        attempt=attempt.id,
        program=job.program,
        stage=stage.index,
        index=task.index,
        final=stage.final,
        pieces=pieces,
        sources=_sources(stage.before) if stage.before else (),
        buckets=task.plan.buckets,
        reusable=keepers.is_reusable(stage),
        output_via=job.plan.output_via if stage.writes_output else None,
    )


def _is_told_its_start(task: Task) -> bool:
    # Kept output is found by its task's description, which must then not depend on which split
    # happened to finish first.
    return task.misread or (bool(task.start) and not keepers.is_reusable(task.stage))


def _sources(stage: Stage) -> tuple[Source, ...]:
    if stage.sources is None:
        stage.sources = tuple(
            Source(task.last.id, task.last.node, task.ranks) for task in stage.tasks if task.last
        )
        stage.source_nodes = frozenset(source.node for source in stage.sources)
    return stage.sources
