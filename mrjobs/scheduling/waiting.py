"""Why a job's tasks wait, in words."""

from itertools import islice

from mrjobs.protocol.work import Failure
from mrjobs.scheduling.state import Job, Stage, Task, World
from mrjobs.wording import counted, some

_NAMED_TASKS = 1000


def explain(world: World, job: Job) -> str:
    if job.survey:
        return job.survey.waiting
    if job.publication:
        return job.publication.waiting
    stage = job.current
    if stage is None:
        return ""
    if stage.backlog.blocked:
        return obstacle(world, stage).message
    if job.delayed:
        return f"{counted(len(job.delayed), 'task')} will try again to reach a node"
    if not stage.backlog.size:
        return ""
    others = len(world.running) - len(job.running)
    sharing = f"; other jobs are using {counted(others, 'slot')}" if others else ""
    where = "" if stage.backlog.stray else " on the nodes that hold their files"
    return f"{counted(stage.backlog.size, 'task')} waiting for a free slot{where}{sharing}"


def obstacle(world: World, stage: Stage) -> Failure:
    """What keeps a stage's blocked tasks from running."""
    blocked = list(islice(stage.backlog.blocked, _NAMED_TASKS))
    if stranded := [task for task in blocked if is_out_of_reach(world, task)]:
        files = [piece.file for task in stranded for piece in task.plan.pieces]
        paths = dict.fromkeys(file.path for file in files)
        nodes = sorted({name for file in files for name in file.copies})
        return Failure("read", f"no reachable copy of {some(paths)} (held by {some(nodes)})")
    task = blocked[0]
    strict = task.holders and stage.job.request.spec.locality == "strict"
    names = task.holders if strict else world.nodes
    excuses = [f"{name}: {_excuse(world, stage, name)}" for name in names]
    rule = " under --locality strict" if strict else ""
    return Failure("node", f"no node can run {task} ({task.plan.label}){rule}; {some(excuses)}")


def is_out_of_reach(world: World, task: Task) -> bool:
    pieces = task.plan.pieces
    return bool(pieces) and not any(map(world.is_online, pieces[0].file.copies))


def _excuse(world: World, stage: Stage, name: str) -> str:
    node = world.nodes.get(name)
    if node is None:
        return "removed"
    local_only = "it is --local-only" if node.info.local_only else "it cannot reach the files"
    return stage.objection(node) or node.excuse or local_only
