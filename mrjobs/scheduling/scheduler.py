"""The scheduler's one entry point."""

from mrjobs.protocol.messages import Answer, Heartbeat, Report
from mrjobs.protocol.results import Summary
from mrjobs.scheduling import (
    ending,
    events,
    membership,
    placement,
    progress,
    publishing,
    recovery,
    reports,
    resuming,
    stages,
    waiting,
)
from mrjobs.scheduling.questions import Unanswerable
from mrjobs.scheduling.state import Job, Stage, Surroundings, World
from mrjobs.scheduling.survey import Survey
from mrjobs.wording import counted

TICK_SECONDS = 0.5
_DEAF_SECONDS = 4 * TICK_SECONDS


class Scheduler:
    """Not thread-safe: one driver hands it one event at a time."""

    def __init__(self, outside: Surroundings, *, rebuilding: bool = False) -> None:
        self.world = World(outside)
        self._rebuilding = rebuilding
        self._ticked: float | None = None

    def handle(self, event: events.Event, now: float) -> list[events.Instruction]:
        world = self.world
        world.now, world.instructions = now, []
        if self._ticked is None:
            self._ticked = now
        if isinstance(event, events.Rebuilt):
            self._rebuilding = False
        self._apply(event)
        if not self._rebuilding:
            placement.fill_slots(world)
        return world.instructions

    def summary(self, job_id: str) -> Summary:
        return progress.summarise(self.world, self.world.jobs[job_id])

    def _apply(self, event: events.Event) -> None:
        world = self.world
        match event:
            case Report() if attempt := world.running.get(event.attempt):
                # Any other is a repeat, or from an attempt already given up on.
                with attempt.task.stage.job.in_hand():
                    reports.receive(world, attempt, event.outcome)
            case Heartbeat():
                membership.heartbeat(world, event)
            case Answer():
                self._answer(event)
            case events.Tick():
                self._tick()
            case events.NodeRemembered():
                membership.remember(world, event)
            case events.DrainRequested():
                membership.drain(world, event.name)
            case events.NodeForgotten():
                membership.forget(world, event.name)
            case events.JobSubmitted() | events.JobResumed():
                self._admit(event)
            case events.JobStopped() if event.id in world.jobs:
                ending.drop(world, world.jobs[event.id])

    def _admit(self, event: events.JobSubmitted | events.JobResumed) -> None:
        world, request = self.world, event.request
        if request.id in world.jobs:
            return
        job = world.jobs[request.id] = Job(request, submitted=world.now)
        with job.in_hand():
            if isinstance(event, events.JobResumed):
                resuming.resume(world, job, event)
            else:
                job.survey = Survey(request, world.now)
                self._advance(job)

    def _answer(self, answer: Answer) -> None:
        job = self.world.jobs.get(answer.job)
        asker = job and (job.survey or job.publication)
        if job and asker:
            job.nodes.add(answer.node)
            asker.questions.accept(answer)
            with job.in_hand():
                self._advance(job)

    def _tick(self) -> None:
        world = self.world
        # Ticks share the broker with heartbeats: while none came, no node could be heard either.
        gap = world.now - (self._ticked or 0.0)
        self._ticked = world.now
        membership.tick(world, excused=gap if gap > _DEAF_SECONDS else 0.0)
        world.new_work = True
        for job in list(world.jobs.values()):
            with job.in_hand():
                self._advance(job)
                placement.back_up_stragglers(world, job)

    def _advance(self, job: Job) -> None:
        if job.survey:
            self._advance_survey(job, job.survey)
        elif job.publication:
            publishing.advance(self.world, job)
        else:
            recovery.wake_delayed(self.world, job, until=self.world.now)
            if job.current:
                self._watch_blocked(job, job.current)
            stages.advance(self.world, job)

    def _advance_survey(self, job: Job, survey: Survey) -> None:
        world = self.world
        try:
            expansion = survey.expand(world, stages.usable_slots(world, job.request))
        except Unanswerable as error:
            ending.fail(world, job, error.failure)
            return
        if expansion:
            plan, tasks = expansion
            stages.adopt(world, job, plan)
            world.instructions.append(events.PlanChanged(job))
            world.note(
                job, f"found {counted(plan.files, 'file')}, {counted(plan.input_bytes, 'byte')}"
            )
            for note in plan.notes:
                world.note(job, note)
            stages.open_stage(world, job, tasks)
            stages.advance(world, job)

    def _watch_blocked(self, job: Job, stage: Stage) -> None:
        world, spec = self.world, job.request.spec
        blocked = stage.backlog.blocked
        if not blocked:
            job.stuck_since = None
            return
        if job.stuck_since is None:
            job.stuck_since = world.now
            world.note(job, f"waiting: {waiting.obstacle(world, stage).message}")
        if world.now - job.stuck_since < spec.wait_for_nodes:
            return
        stranded = [task for task in blocked if waiting.is_out_of_reach(world, task)]
        if not (spec.allow_missing and stranded):
            ending.fail(world, job, waiting.obstacle(world, stage))
            return
        world.note(job, f"going on, though there is {waiting.obstacle(world, stage).message}")
        recovery.skip_files(world, job, stranded)
