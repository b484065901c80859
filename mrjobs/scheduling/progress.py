"""A job's figures, at a cost that does not grow with its tasks."""

from collections import Counter

from mrjobs.protocol.results import Phase, Summary
from mrjobs.scheduling import waiting
from mrjobs.scheduling.state import Job, Stage, World


def summarise(world: World, job: Job) -> Summary:
    why = "" if job.ended else waiting.explain(world, job)
    if not job.stages:
        return Summary(waiting=why)
    plan, first, last = job.plan, job.stages[0].totals, job.stages[-1]
    phases = [_phase(job, stage) for stage in job.stages]
    phases += [Phase(shape.name) for shape in plan.shape.stages[len(phases) :]]
    counters: Counter[str] = Counter()
    for stage in job.stages:
        counters.update(stage.totals.counters)
    hot_keys = [stage.totals.hot_key for stage in job.stages if stage.totals.hot_key]
    return Summary(
        phases=tuple(phases),
        waiting=why,
        seconds_left=_seconds_left(job, phases),
        files=plan.files,
        files_by_node=plan.files_by_node,
        input_bytes=plan.input_bytes,
        local_bytes=first.local_bytes,
        remote_bytes=first.remote_bytes,
        reused_bytes=first.reused_bytes,
        shuffle_bytes=sum(stage.totals.output_bytes for stage in job.stages if not stage.final),
        records_in=first.records_in,
        result_rows=last.totals.records_out if last.final else 0,
        skipped_records=sum(stage.totals.skipped_records for stage in job.stages),
        counters={name: _storable(counters[name]) for name in sorted(counters)},
        hot_key=max(hot_keys, key=lambda hot: hot.values, default=None),
        missed=tuple(job.missed),
        unmatched_hosts=plan.unmatched_hosts,
        notes=plan.notes,
    )


def _phase(job: Job, stage: Stage) -> Phase:
    running = [attempt for attempt in job.running.values() if attempt.task.stage is stage]
    under_way = sum(attempt.progress * attempt.task.plan.weight for attempt in running)
    fraction = (stage.totals.weight + under_way) / stage.weight if stage.unfinished else 1.0
    return Phase(
        name=job.plan.shape.stages[stage.index].name,
        total=len(stage.tasks),
        done=len(stage.tasks) - stage.unfinished,
        running=len(running),
        fraction=min(1.0, fraction),
    )


def _seconds_left(job: Job, phases: list[Phase]) -> float | None:
    """For the stage that is running: how large the later ones are is not known yet."""
    stage = job.current
    if stage is None or not (job.running and stage.totals.timed_weight):
        return None
    weight = stage.weight * (1 - phases[stage.index].fraction)
    return round(weight * stage.totals.seconds_per_weight / len(job.running), 1)


def _storable(value: int | float) -> int | float:
    return value if -(2**63) <= value < 2**64 else float(value)
