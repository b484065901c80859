"""Judges what an attempt reports: commit it, hold it, run it again, or end the job."""

from msgspec.structs import replace

from mrjobs.limits import COUNTERS_PER_JOB, MB
from mrjobs.protocol.work import Failure, Outcome
from mrjobs.scheduling import ending, keepers, ledger, recovery, stages
from mrjobs.scheduling.state import Attempt, Task, World
from mrjobs.wording import counted


def receive(world: World, attempt: Attempt, outcome: Outcome) -> None:
    task = attempt.task
    attempt.outcome = replace(outcome, log="") if outcome.log else outcome
    _measure_link(world, outcome)
    if outcome.failure and not outcome.failure.is_final:
        ledger.move(world, attempt, "failed", str(outcome.failure), outcome.log)
        recovery.retry(world, attempt, outcome.failure)
    else:
        world.nodes[attempt.node].strikes = 0
        ledger.move(world, attempt, "held", log=outcome.log)
        ledger.kill(world, task, "discarded", "another attempt finished first")
        judge_from(world, task)
    stages.advance(world, task.stage.job)


def judge_from(world: World, first: Task) -> None:
    """Settle a task's held attempt, and those of the later splits that waited on it."""
    task: Task | None = first
    while task and task.held and not task.stage.job.ended:
        _judge(world, task, task.held)
        ledger.refresh(world, task)
        task = task.following if task.state == "succeeded" else None


def pass_on_end(task: Task, outcome: Outcome) -> bool:
    """Tell the next split where it must start. False if it was told otherwise before."""
    following, span = task.following, outcome.span
    if following is None:
        return True
    if span is None or following.start not in (None, span.end):
        return False
    following.start = span.end
    following.lines_before = task.lines_before + span.lines
    return True


def _judge(world: World, task: Task, attempt: Attempt) -> None:
    outcome = attempt.outcome
    assert outcome is not None
    # A failure with no span, such as a time-out, says nothing about where the split began.
    if task.is_split and outcome.span:
        if task.start is None:
            return
        if outcome.span.start != task.start and not attempt.exact:
            task.misread = True
            ledger.move(world, attempt, "discarded", "it began inside a record of the split before")
            return
    failure = outcome.failure or _inconsistency(task, outcome)
    failure = failure or _excess(task, outcome) or _too_many_counters(task, outcome)
    if failure:
        ledger.keep_bad_records(task, outcome)
        failure = ledger.located(task, failure)
        ledger.move(world, attempt, "failed", str(failure))
        ending.fail(world, task.stage.job, failure, task)
    else:
        _commit(world, task, attempt, outcome)


def _inconsistency(task: Task, outcome: Outcome) -> Failure | None:
    if not task.is_split:
        return None
    if outcome.span and outcome.span.start == task.start and pass_on_end(task, outcome):
        return None
    path = task.plan.pieces[0].file.path
    return Failure("input", "the file changed while the job read it", path=path)


def _commit(world: World, task: Task, attempt: Attempt, outcome: Outcome) -> None:
    stage, earlier = task.stage, task.last
    if not stage.totals.timed_weight:
        world.new_work = True  # Idle nodes can now tell whether remote work pays.
    ledger.move(world, attempt, "succeeded")
    ledger.count(task, attempt)
    keepers.note(world, task, attempt.node)
    unchanged = earlier and earlier.outcome and earlier.outcome.digest == outcome.digest
    if not unchanged and stage is not stage.job.stages[-1]:
        world.note(stage.job, f"{task} gave different output this time; later stages run again")
        recovery.redo_after(world, stage)


def _excess(task: Task, outcome: Outcome) -> Failure | None:
    """The bad record that is one more than the whole job may have."""
    if not outcome.bad_records:
        return None
    job = task.stage.job
    allowed = job.program.max_bad_records
    so_far = sum(stage.totals.skipped_records for stage in job.stages)
    room = allowed - so_far + len(job.bad_records.get(task, ()))
    if len(outcome.bad_records) <= room:
        return None
    bad = outcome.bad_records[room]
    limit = f"more than {counted(allowed, 'bad record')} (--max-bad-records)"
    traceback = bad.traceback and f"{limit}:\n{bad.traceback}"
    return replace(bad, message=f"{limit}: {bad.message}", traceback=traceback)


def _too_many_counters(task: Task, outcome: Outcome) -> Failure | None:
    known = task.stage.job.counter_names
    if len(known) + sum(name not in known for name in outcome.counters) <= COUNTERS_PER_JOB:
        return None
    problem = f"a job may have at most {COUNTERS_PER_JOB:,} counters; to count by key, emit pairs"
    return Failure("limit", problem)


def _measure_link(world: World, outcome: Outcome) -> None:
    # Small transfers measure latency, not bandwidth.
    if outcome.remote_bytes >= MB and outcome.remote_seconds > 0:
        measured = outcome.remote_bytes / outcome.remote_seconds
        world.bandwidth = min(measured, (world.bandwidth + measured) / 2)
