"""Rebuilds a job's state from what the database holds of it."""

from collections import defaultdict

from mrjobs.protocol.work import Failure, Outcome
from mrjobs.scheduling import ledger, recovery, reports, stages
from mrjobs.scheduling.events import AttemptChanged, JobResumed
from mrjobs.scheduling.plans import PastAttempt
from mrjobs.scheduling.state import Attempt, Job, Task, World

_CHARGED_KINDS = ("crash", "node")


def resume(world: World, job: Job, event: JobResumed) -> None:
    stages.adopt(world, job, event.plan)
    history = defaultdict(list)
    for past in sorted(event.attempts, key=lambda past: past.number):
        history[past.stage, past.index].append(past)
    for plans in event.stages:
        stage = stages.build(world, job, plans)
        for task in stage.tasks:
            _recall(world, task, history.get((stage.index, task.index), []))
            # The manifest is settled, so what was dropped from it stays dropped.
            task.skipped = job.plan.publishing and task.last is None
        stages.enqueue(world, stage)
    for stage in job.stages[:-1]:
        # Files that were skipped get another chance, so what was made without them is void.
        if not all(task.last for task in stage.tasks) and not job.plan.publishing:
            recovery.redo_after(world, stage)
            break
    for stage in job.stages:
        for task in stage.tasks:
            reports.judge_from(world, task)
    for name in sorted(job.nodes):
        if job.ended:
            return
        if world.is_online(name):
            recovery.regain_outputs(world, job, name)
        else:
            recovery.lose_outputs(world, job, name)
    stages.advance(world, job)


def _recall(world: World, task: Task, history: list[PastAttempt]) -> None:
    job = task.stage.job
    task.attempts = history[-1].number if history else 0
    delivered = [past for past in history if past.outcome and not past.outcome.failure]
    committed = next((past for past in history if past.state == "succeeded"), None)
    # A lost output still stands, unless a later attempt had replaced it.
    replaced = [past for past in delivered if past.state not in ("held", "cancelled")]
    counted = committed or next((past for past in replaced[-1:] if past.state == "lost"), None)
    for past in history:
        job.nodes.add(past.node)
        failure = past.outcome.failure if past.outcome else None
        task.failures += bool(
            failure and failure.kind in _CHARGED_KINDS and past.run == job.request.run
        )
        if past is counted or past.state in ("running", "held"):
            _revive(world, task, past, is_counted=past is counted)


def _revive(world: World, task: Task, past: PastAttempt, *, is_counted: bool) -> None:
    attempt = Attempt(
        past.id, task, past.number, past.node, past.incarnation, past.slot, "",
        started=past.started, sent=world.now, state=past.state, finished=past.finished,
        outcome=past.outcome,
    )  # fmt: skip
    if past.state == "running":
        _rejoin(world, attempt)
        return
    task.stage.outputs_on.setdefault(past.node, {})[task] = None
    if is_counted and past.outcome:
        ledger.count(task, attempt)
        reports.pass_on_end(task, past.outcome)
    else:
        task.held = attempt


def _rejoin(world: World, attempt: Attempt) -> None:
    node = world.nodes.get(attempt.node)
    if node and node.online and node.incarnation == attempt.incarnation:
        ledger.begin(world, attempt)
        return
    attempt.state, attempt.finished = "lost", world.now
    attempt.error = f"{attempt.node} restarted or left"
    attempt.outcome = Outcome(failure=Failure("node", attempt.error))
    world.instructions.append(AttemptChanged(attempt.task.stage.job, attempt))
