"""Gives tasks to free slots: local work first, remote work when that finishes sooner."""

from collections.abc import Callable

from mrjobs.scheduling import launching
from mrjobs.scheduling.state import Attempt, Job, Node, Stage, Task, World

Choice = tuple[Task, str]

# A remote read has to win clearly: the estimates are rough, and it costs the holder's disk too.
_MOVE_MARGIN_SECONDS = 0.4
_SECONDS_PER_REMOTE_FILE = 0.002
_STRAGGLER_FACTOR = 3
_STRAGGLER_SECONDS = 5.0


def fill_slots(world: World) -> None:
    """Offer work to the nodes that this event freed or, if it brought new work, to all."""
    names = world.nodes if world.new_work else world.freed
    nodes = [node for name in names if (node := world.nodes.get(name)) and node.has_room]
    world.new_work = False
    world.freed.clear()
    jobs = [job for job in world.jobs.values() if job.current and job.current.backlog.size]
    if not (jobs and nodes):
        return
    if len(nodes) > 1:
        nodes.sort(key=_nearness(jobs))
    for choose in (_own_work, _remote_work):
        # One slot a node at a time, which spreads the load over all replicas.
        hungry = nodes
        while hungry:
            hungry = [node for node in hungry if _offer(world, jobs, node, choose)]


def back_up_stragglers(world: World, job: Job) -> None:
    stage = job.current
    if stage is None or stage.backlog.size or not stage.totals.timed_weight:
        return
    for attempt in list(job.running.values()):
        if _straggles(world, stage, attempt) and (node := _second_node(world, attempt)):
            attempt.task.backed_up = True
            seconds = world.now - attempt.started
            reason = f"backup: attempt {attempt.number} has run {seconds:.0f} s on {attempt.node}"
            launching.launch(world, attempt.task, node, reason)


def _nearness(jobs: list[Job]) -> Callable[[Node], tuple[int, int]]:
    """Orders nodes so that reducers land where most of their input is."""
    inputs = [job.current.before for job in jobs if job.current and job.current.before]
    return lambda node: (
        -sum(stage.totals.output_on.get(node.name, 0) for stage in inputs),
        len(node.running),
    )


def _offer(
    world: World, jobs: list[Job], node: Node, choose: Callable[[World, Stage, Node], Choice | None]
) -> bool:
    if not node.has_room:
        return False
    if len(jobs) > 1:
        jobs.sort(key=lambda job: (-job.request.spec.priority, len(job.running), job.submitted))
    for job in jobs:
        stage = job.current
        if stage and stage.backlog.size and stage.accepts(node):
            choice = choose(world, stage, node)
            if choice:
                with job.in_hand():
                    launching.launch(world, choice[0], node, choice[1])
                return True
    return False


def _own_work(world: World, stage: Stage, node: Node) -> Choice | None:
    """A task that this node holds, or that no holder is going to run."""
    if task := stage.backlog.next_local(node.name, world.now):
        return task, _local_reason(task, node)
    if not node.info.local_only and (task := stage.backlog.next_stray(node.name)):
        return task, _stray_reason(task, node)
    return None


def _remote_work(world: World, stage: Stage, node: Node) -> Choice | None:
    backlog = stage.backlog
    if node.info.local_only or not (found := backlog.furthest_back()):
        return None
    holder, task = found
    if holder is node or node.name in task.shun or not backlog.may_move(task):
        return None
    plan = task.plan
    # Until a task has finished, the time already spent waiting is the best guess at the rest.
    ahead = backlog.load(holder.name) - plan.weight / (2 * holder.info.slots)
    wait = max(ahead * stage.totals.seconds_per_weight, backlog.stalled_for(holder.name, world.now))
    transfer = (plan.size - plan.shares.get(node.name, 0)) / world.bandwidth
    transfer += len(plan.pieces) * _SECONDS_PER_REMOTE_FILE
    if wait < transfer + _MOVE_MARGIN_SECONDS:
        return None
    waiting = f"waiting for {holder.name} about {wait:.1f} s"
    return task, f"remote: the transfer takes about {transfer:.1f} s, {waiting}"


def _local_reason(task: Task, node: Node) -> str:
    share, size = task.plan.shares[node.name], task.plan.size
    return "local: holds all of it" if share >= size else f"local: holds {share / size:.0%} of it"


def _stray_reason(task: Task, node: Node) -> str:
    if task.non_keepers and task.shun is task.non_keepers:
        return "ran the same work before, and may have kept its output"
    before = task.stage.before
    if before and not task.plan.pieces:
        share = before.totals.output_on.get(node.name, 0) / max(1, before.totals.output_bytes)
        return f"had a free slot, and holds {share:.0%} of the stage's input"
    if not task.holders:
        return "remote: no node holds it"
    cause = "it failed on" if task.shun else "it cannot run on"
    return f"remote: {cause} {', '.join(task.holders)}"


def _straggles(world: World, stage: Stage, attempt: Attempt) -> bool:
    task = attempt.task
    elapsed = world.now - attempt.started
    if task.stage is not stage or task.backed_up or elapsed < _STRAGGLER_SECONDS:
        return False
    usual = task.plan.weight * stage.totals.seconds_per_weight
    nearly_done = elapsed * (1 - attempt.progress) < usual * attempt.progress
    return elapsed > _STRAGGLER_FACTOR * usual and not nearly_done


def _second_node(world: World, attempt: Attempt) -> Node | None:
    task = attempt.task
    names = [*task.holders, *(world.nodes if task.stage.backlog.may_move(task) else ())]
    for name in names:
        node = world.nodes.get(name)
        if node is None or name == attempt.node or name in task.avoid or not node.has_room:
            continue
        if task.stage.accepts(node) and (name in task.holders or not node.info.local_only):
            return node
    return None
