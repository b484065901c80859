"""Where a job's map tasks would run on an idle cluster, by letting the scheduler play it out."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import count

from msgspec.structs import replace

from mrjobs.limits import MB
from mrjobs.protocol.messages import Report
from mrjobs.protocol.work import Outcome, Span
from mrjobs.scheduling import events, waiting
from mrjobs.scheduling.plans import JobPlan, Request, TaskPlan
from mrjobs.scheduling.scheduler import Scheduler
from mrjobs.scheduling.state import Attempt, Surroundings

# What a short Python map function gets through; a slower one makes remote reads likelier.
_ASSUMED_BYTES_PER_SECOND = 25 * MB


def forecast(
    nodes: Iterable[events.NodeRemembered],
    request: Request,
    plan: JobPlan,
    tasks: Sequence[TaskPlan],
) -> list[tuple[str, str]]:
    """For each task, its node and the reason; or no node, and why none can run it."""
    ids = count()
    scheduler = Scheduler(Surroundings(new_id=lambda: str(next(ids))))
    for node in nodes:
        scheduler.handle(node, 0.0)
    map_only = replace(plan, shape=replace(plan.shape, stages=plan.shape.stages[:1]))
    without_output = replace(request, spec=replace(request.spec, output=None))
    event: events.Event = events.JobResumed(without_output, map_only, [tasks])
    placed: dict[int, tuple[str, str]] = {}
    due: list[tuple[float, str, Attempt]] = []
    now = 0.0
    while True:
        for change in scheduler.handle(event, now):
            if isinstance(change, events.AttemptStarted):
                attempt = change.attempt
                placed[attempt.task.index] = attempt.node, attempt.reason
                seconds = attempt.task.plan.weight / _ASSUMED_BYTES_PER_SECOND
                heapq.heappush(due, (now + seconds, attempt.id, attempt))
        if not due:
            break
        now, _, attempt = heapq.heappop(due)
        piece = attempt.task.plan.pieces[0]
        event = Report(attempt.node, attempt.id, Outcome(span=Span(piece.start, piece.end, 0)))
    job = scheduler.world.jobs.get(request.id)
    why_not = waiting.explain(scheduler.world, job) if job else ""
    return [placed.get(index, ("", why_not)) for index in range(len(tasks))]
