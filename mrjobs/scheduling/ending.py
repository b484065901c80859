"""How a job leaves the scheduler."""

from mrjobs.protocol.messages import Tidy
from mrjobs.protocol.results import ResultManifest, ResultPart
from mrjobs.protocol.work import Failure
from mrjobs.scheduling import ledger, progress
from mrjobs.scheduling.events import JobEnded
from mrjobs.scheduling.plans import AttemptState
from mrjobs.scheduling.state import Job, Task, World
from mrjobs.scheduling.totals import Totals


def succeed(world: World, job: Job) -> None:
    for stage in job.stages:
        # Summed afresh and in order, so that float counters do not depend on what was retried.
        stage.totals = Totals()
        for task in stage.tasks:
            if task.last:
                stage.totals.add(task.last)
                # Output that was lost after its readers had finished did its job.
                ledger.reinstate(world, task)
    world.note(job, "succeeded")
    _end(world, job, manifest=_manifest(job))
    for name in sorted(job.nodes):
        world.send(name, Tidy(release=(job.id,)))


def fail(world: World, job: Job, failure: Failure, task: Task | None = None) -> None:
    """End the job with this failure. Map output stays on the nodes, for a retry."""
    stop_attempts(world, job, "cancelled", "the job failed")
    if task:
        task.failed = True
        ledger.refresh(world, task)
    world.note(job, f"{task or 'the job'} failed: {failure.message}")
    _end(world, job, failure=failure)


def drop(world: World, job: Job) -> None:
    """Forget a job that was ended from outside."""
    stop_attempts(world, job, "cancelled", "the job was stopped")
    job.ended = True
    del world.jobs[job.id]


def stop_attempts(world: World, job: Job, state: AttemptState, why: str) -> None:
    for node, question in job.survey.questions.unanswered if job.survey else ():
        world.send(node, Tidy(kill=(question,)))
    for attempt in list(job.running.values()):
        ledger.kill(world, attempt.task, state, why)


def _end(
    world: World, job: Job, manifest: ResultManifest | None = None, failure: Failure | None = None
) -> None:
    job.ended = True
    job.current = None
    del world.jobs[job.id]
    bad_records = [bad for each in job.bad_records.values() for bad in each]
    bad_records.sort(key=lambda bad: (bad.path, bad.line))
    summary = progress.summarise(world, job)
    world.instructions.append(JobEnded(job, summary, bad_records, manifest, failure))


def _manifest(job: Job) -> ResultManifest:
    shape = job.plan.shape
    parts = tuple(
        ResultPart(task.last.id, task.last.outcome.records_out, task.ranks)
        for task in (job.stages[-1].tasks if job.program.output is None else ())
        if task.last and task.last.outcome
    )
    return ResultManifest(parts=parts, order=shape.order, key_names=shape.key_names)
