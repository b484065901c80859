"""Opens a job's stages in turn, and works out which one may run."""

import math
from collections.abc import Sequence
from itertools import pairwise

from mrjobs.limits import MB
from mrjobs.protocol.work import BUCKETS
from mrjobs.scheduling import ending, keepers, ledger, publishing
from mrjobs.scheduling.backlog import Backlog
from mrjobs.scheduling.events import StageOpened
from mrjobs.scheduling.plans import JobPlan, Request, TaskPlan
from mrjobs.scheduling.state import Job, Stage, Task, World, objection
from mrjobs.wording import counted

# Less input than this is not worth another reducer; more than this would not sort in memory.
_FEWEST_BYTES, _FEWEST_RECORDS = 1 * MB, 40_000
_MOST_BYTES, _MOST_RECORDS = 64 * MB, 2_500_000


def adopt(world: World, job: Job, plan: JobPlan) -> None:
    job.survey = None
    job.plan = plan
    job.program = job.request.program(plan.sides)
    job.missed = dict.fromkeys(plan.missed)
    is_on_nodes = not (plan.output_via or world.outside.standalone)
    job.output_on_nodes = job.program.output is not None and is_on_nodes


def build(world: World, job: Job, plans: Sequence[TaskPlan]) -> Stage:
    """Add the job's next stage. Its tasks wait in no queue until they are refreshed."""
    index, shapes = len(job.stages), job.plan.shape.stages
    stage = Stage(job, index, shapes[index].form is not None, final=index == len(shapes) - 1)
    stage.backlog = Backlog(stage, world.nodes, world.now)
    able = {
        name for name, node in world.nodes.items() if node.info.slots and not stage.objection(node)
    }
    stage.tasks = [Task(stage, n, plan, _holders(plan, able)) for n, plan in enumerate(plans)]
    stage.unfinished = len(plans)
    stage.weight = sum(plan.weight for plan in plans)
    _link_splits(stage.tasks)
    keepers.steer(world, stage)
    job.stages.append(stage)
    return stage


def enqueue(world: World, stage: Stage) -> None:
    """Tasks with fewest places to run go first, and long before short, so that slots end level."""
    # A file's splits keep their order, since each confirms the start of the next.
    split = max((task.plan.weight for task in stage.tasks if task.is_split), default=0)
    ordered = sorted(
        stage.tasks, key=lambda t: (len(t.holders), -(split if t.is_split else t.plan.weight))
    )
    for task in ordered:
        ledger.refresh(world, task)


def open_stage(world: World, job: Job, plans: Sequence[TaskPlan]) -> None:
    stage = build(world, job, plans)
    world.instructions.append(StageOpened(job, stage))
    if stage.reads_dataset and stage.index:
        for task, first_reading in zip(stage.tasks, job.stages[0].tasks, strict=True):
            task.skipped = first_reading.skipped
    enqueue(world, stage)
    world.note(job, f"{job.plan.shape.stages[stage.index].name}: {counted(len(plans), 'task')}")


def advance(world: World, job: Job) -> None:
    """Open what can be opened, end the job if it is done, and choose the stage to run."""
    if job.ended or job.survey or job.publication:
        return
    while not (stage := job.stages[-1]).unfinished:
        if stage.final or not stage.tasks:
            _conclude(world, job)
            return
        open_stage(world, job, _next_plans(world, job, stage))
    # Lost output is made again only if a stage that still has work to do reads it.
    while stage.before and stage.before.unfinished:
        stage = stage.before
    if stage is not job.current:
        job.current = stage
        world.new_work = True


def usable_slots(world: World, request: Request) -> int:
    nodes = [node for node in world.nodes.values() if not objection(request, node)]
    return max(1, sum(node.info.slots for node in nodes if node.works))


def _conclude(world: World, job: Job) -> None:
    job.current = None
    ending.stop_attempts(world, job, "discarded", "its output is no longer needed")
    if job.program.output is None:
        ending.succeed(world, job)
    else:
        publishing.begin(world, job)


def _holders(plan: TaskPlan, able: set[str]) -> tuple[str, ...]:
    shares = {name: share for name, share in plan.shares.items() if name in able} or plan.shares
    most = max(shares.values(), default=0)
    return tuple(name for name, share in shares.items() if share == most)


def _link_splits(tasks: list[Task]) -> None:
    for earlier, task in pairwise(tasks):
        if task.plan.pieces and task.plan.pieces[0].start:
            earlier.following = task
            earlier.is_split = task.is_split = True
            task.start = None


def _next_plans(world: World, job: Job, done: Stage) -> list[TaskPlan]:
    if job.plan.shape.stages[done.index + 1].form is not None:
        return [task.plan for task in job.stages[0].tasks]
    reducers = job.request.spec.reducers or _reducers(done, usable_slots(world, job.request))
    size = done.totals.output_bytes // reducers
    edges = [BUCKETS * n // reducers for n in range(reducers + 1)]
    return [TaskPlan(size=size, weight=max(1, size), buckets=pair) for pair in pairwise(edges)]


def _reducers(done: Stage, slots: int) -> int:
    size, records = done.totals.output_bytes, done.totals.records_out
    worthwhile = max(1, size // _FEWEST_BYTES, records // _FEWEST_RECORDS)
    needed = max(size / _MOST_BYTES, records / _MOST_RECORDS)
    waves = max(1, math.ceil(needed / slots))
    return min(worthwhile, waves * slots, BUCKETS)
