"""Every change of an attempt's or a task's state, with the indexes that follow from it.

A task's state is derived from its attempts, so the two cannot disagree.
"""

from msgspec.structs import replace

from mrjobs.protocol.messages import Tidy
from mrjobs.protocol.work import Failure, Outcome
from mrjobs.scheduling.events import AttemptChanged, TaskChanged
from mrjobs.scheduling.plans import AttemptState
from mrjobs.scheduling.state import Attempt, Task, TaskState, World

LEGAL: dict[AttemptState, tuple[AttemptState, ...]] = {
    "running": ("held", "succeeded", "failed", "lost", "cancelled", "discarded"),
    "held": ("succeeded", "failed", "cancelled", "discarded"),
    "succeeded": ("lost", "discarded"),
    "lost": ("succeeded", "discarded"),  # Its node came back, or its input changed meanwhile.
    "failed": (),
    "cancelled": (),
    "discarded": (),
}
FINISHED = ("succeeded", "skipped")


def begin(world: World, attempt: Attempt) -> None:
    task = attempt.task
    job = task.stage.job
    task.running += (attempt,)
    world.running[attempt.id] = job.running[attempt.id] = attempt
    world.nodes[attempt.node].running[attempt.id] = attempt
    job.nodes.add(attempt.node)
    refresh(world, task)


def move(
    world: World, attempt: Attempt, state: AttemptState, error: str = "", log: str | None = None
) -> None:
    """Change an attempt's state. The caller refreshes its task, once it has done all else."""
    task = attempt.task
    assert state in LEGAL[attempt.state], f"{attempt.state} -> {state} for {task}: {attempt}"
    if attempt.state == "running":
        _free_slot(world, attempt)
    elif attempt is task.held:
        task.held = None
    attempt.state, attempt.error = state, error
    if state == "held":
        task.held = attempt
    if state in ("held", "succeeded"):
        task.stage.outputs_on.setdefault(attempt.node, {})[task] = None
    world.instructions.append(AttemptChanged(task.stage.job, attempt, log))


def kill(world: World, task: Task, state: AttemptState, why: str) -> None:
    for attempt in task.running:
        world.send(attempt.node, Tidy(kill=(attempt.id,)))
        move(world, attempt, state, why)


def stop(world: World, task: Task, state: AttemptState, why: str) -> None:
    """End a task's running and held attempts."""
    kill(world, task, state, why)
    if task.held:
        move(world, task.held, state, why)


def reinstate(world: World, task: Task) -> None:
    """Take back the loss of a task's output."""
    if task.last and task.last.state == "lost":
        stop(world, task, "discarded", "the earlier output will do")
        move(world, task.last, "succeeded")
        refresh(world, task)


def count(task: Task, attempt: Attempt | None) -> None:
    """Make `attempt` the one whose figures count, in place of any before it."""
    stage = task.stage
    if task.last:
        stage.totals.add(task.last, -1)
        stage.job.bad_records.pop(task, None)
    task.last = attempt
    stage.sources = None
    if attempt and attempt.outcome:
        stage.totals.add(attempt)
        stage.job.counter_names.update(attempt.outcome.counters)
        keep_bad_records(task, attempt.outcome)


def keep_bad_records(task: Task, outcome: Outcome) -> None:
    if outcome.bad_records:
        task.stage.job.bad_records[task] = tuple(located(task, bad) for bad in outcome.bad_records)


def located(task: Task, failure: Failure) -> Failure:
    """A runner counts lines from its split's start; users count from the file's."""
    if not (failure.line and task.lines_before):
        return failure
    return replace(failure, line=failure.line + task.lines_before)


def refresh(world: World, task: Task) -> None:
    old, new = task.state, _derive(task)
    if old == new:
        return
    stage = task.stage
    task.state = new
    stage.unfinished += (old in FINISHED) - (new in FINISHED)
    if old == "pending":
        stage.backlog.remove(task)
    elif new == "pending":
        stage.backlog.add(task, urgent=old != "new")
        world.new_work = True
    if not (old == "new" and new == "pending"):
        world.instructions.append(TaskChanged(stage.job, task))


def _derive(task: Task) -> TaskState:
    if task.failed:
        return "failed"
    if task.skipped:
        return "skipped"
    if task.last and task.last.state == "succeeded":
        return "succeeded"
    if task.running or task.held:
        return "running"
    return "delayed" if task.delayed else "pending"


def _free_slot(world: World, attempt: Attempt) -> None:
    task = attempt.task
    attempt.finished = world.now
    task.running = tuple(other for other in task.running if other is not attempt)
    del world.running[attempt.id], task.stage.job.running[attempt.id]
    del world.nodes[attempt.node].running[attempt.id]
    world.freed[attempt.node] = None
