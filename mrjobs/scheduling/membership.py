"""Follows the nodes: heartbeats, leases, restarts, draining and leaving."""

from mrjobs.protocol.messages import HEARTBEAT_SECONDS, Dismiss, Heartbeat, Tidy
from mrjobs.protocol.work import Failure, Outcome
from mrjobs.scheduling import launching, ledger, recovery, stages
from mrjobs.scheduling.events import AttemptChanged, NodeRemembered
from mrjobs.scheduling.state import Job, Node, World

# Longer than a heartbeat can be under way, so that a launch still in flight is not sent again.
_RESEND_SECONDS = 2 * HEARTBEAT_SECONDS
_OVERDUE_SECONDS = 3 * HEARTBEAT_SECONDS
# How long a drained node stays, to serve files and map output to the jobs that are running.
_LINGER_SECONDS = 30.0


def remember(world: World, event: NodeRemembered) -> None:
    if event.info.name not in world.nodes:
        node = Node(event.info, event.incarnation, online=event.online, heard_at=world.now)
        world.nodes[node.name] = node


def heartbeat(world: World, beat: Heartbeat) -> None:
    node = world.nodes.setdefault(beat.info.name, Node(beat.info, beat.incarnation))
    if beat.incarnation < node.incarnation:
        world.send(node.name, Dismiss(beat.incarnation, "a newer process has joined by this name"))
        return
    if beat.incarnation > node.incarnation:
        _restart(world, node, beat)
    if node.has_left:
        return
    node.heard_at, node.vitals = world.now, beat.vitals
    if node.overdue:
        node.overdue = False
        world.freed[node.name] = None
    if beat.leaving:
        node.has_left = True
        go_offline(world, node, "left")
        return
    changed = beat.paused != node.paused or (beat.draining and not node.draining)
    node.paused, node.draining = beat.paused, node.draining or beat.draining
    if not node.online:
        _come_online(world, node)
    elif changed:
        recovery.reconsider(world, node)
    _compare_attempts(world, node, beat)
    if node.draining:
        # Any answer shows the node that a coordinator is there to tell it when to go.
        drained = _is_drained(world, node)
        world.send(node.name, Dismiss(node.incarnation, "it is drained") if drained else Tidy())


def drain(world: World, name: str) -> None:
    node = world.nodes.get(name)
    if node and not node.draining:
        node.draining = True
        recovery.reconsider(world, node)


def forget(world: World, name: str) -> None:
    if node := world.nodes.get(name):
        world.send(name, Dismiss(node.incarnation, "it was removed from the cluster"))
        go_offline(world, node, "was removed")
        del world.nodes[name]


def tick(world: World, excused: float) -> None:
    """`excused` seconds do not count against leases: nobody was listening."""
    for node in list(world.nodes.values()):
        node.heard_at = min(world.now, node.heard_at + excused)
        node.overdue = world.now - node.heard_at > _OVERDUE_SECONDS
        if node.online and world.now - node.heard_at > world.outside.lease:
            go_offline(world, node, "stopped answering")
        if 0 < node.resting_until <= world.now:
            node.resting_until = 0.0
            recovery.reconsider(world, node)
        if 0 < node.unreachable_until <= world.now:
            node.unreachable_until = 0.0
            recovery.reconsider(world, node)


def go_offline(world: World, node: Node, how: str) -> None:
    if not node.online:
        return
    node.online = False
    recovery.reconsider(world, node)
    _lose_attempts(world, node, f"{node.name} {how}")
    for job in _jobs_on(world, node):
        world.note(job, f"{node.name} {how}")
        with job.in_hand():
            recovery.lose_outputs(world, job, node.name)
            stages.advance(world, job)


def _come_online(world: World, node: Node) -> None:
    node.online = True
    node.unreachable_until = 0.0
    recovery.reconsider(world, node)
    for job in list(world.jobs.values()):
        with job.in_hand():
            recovery.wake_delayed(world, job, until=float("inf"))
            if not job.publication:
                recovery.regain_outputs(world, job, node.name)
            stages.advance(world, job)


def _restart(world: World, node: Node, beat: Heartbeat) -> None:
    go_offline(world, node, "restarted")
    node.info, node.incarnation = beat.info, beat.incarnation
    node.has_left = node.draining = False
    node.drained_at = None
    node.strikes = node.rests = 0
    node.resting_until = 0.0


def _lose_attempts(world: World, node: Node, why: str) -> None:
    failure = Failure("node", why)
    while node.running:
        attempt = next(iter(node.running.values()))
        attempt.outcome = Outcome(failure=failure)
        with attempt.task.stage.job.in_hand():
            ledger.move(world, attempt, "lost", why)
            recovery.retry(world, attempt, failure)


def _jobs_on(world: World, node: Node) -> list[Job]:
    return [job for job in world.jobs.values() if node.name in job.nodes and not job.survey]


def _compare_attempts(world: World, node: Node, beat: Heartbeat) -> None:
    unheard = dict(node.running)
    unwanted = []
    for running in beat.running:
        attempt = unheard.pop(running.attempt, None)
        if attempt is None:
            unwanted.append(running.attempt)
            continue
        attempt.progress = min(1.0, max(0.0, running.progress))
        if running.log is not None:
            world.instructions.append(AttemptChanged(attempt.task.stage.job, attempt, running.log))
    if unwanted:
        world.send(node.name, Tidy(kill=tuple(unwanted)))
    for attempt in unheard.values():
        if world.now - attempt.sent > _RESEND_SECONDS:
            launching.send(world, attempt)


def _is_drained(world: World, node: Node) -> bool:
    if node.running:
        return False
    if node.drained_at is None:
        node.drained_at = world.now
    wanted = any(
        node.name in job.nodes or (not job.survey and node.name in job.plan.files_by_node)
        for job in world.jobs.values()
    )
    useful = wanted and any(other.works for other in world.nodes.values())
    return not useful or world.now - node.drained_at > _LINGER_SECONDS
