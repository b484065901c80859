"""Feeds the scheduler from the broker and the database, and carries out its instructions."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from django.db import DataError, IntegrityError, connection
from django.db import Error as DatabaseError
from django.db.models import Q

from mrjobs.broker import Courier
from mrjobs.jobs import health, lifecycle, listings, loading, rows
from mrjobs.jobs.coordinator import recording
from mrjobs.jobs.models import Job, Node
from mrjobs.jobs.models.fields import encode
from mrjobs.protocol.messages import Dismiss, Heartbeat, Tidy, ToCoordinator
from mrjobs.scheduling import events, state
from mrjobs.scheduling.faults import JobFault, working_on
from mrjobs.scheduling.scheduler import Scheduler

log = logging.getLogger(__name__)

_NODE_REFRESH_SECONDS = 3.0


class Coordinator:
    """Its memory is a cache: after any error it is thrown away and read from the database again."""

    def __init__(self, courier: Courier) -> None:
        self._courier = courier
        self._cached: Scheduler | None = None
        self._summaries: dict[str, bytes] = {}
        self._refreshed: dict[str, tuple[float, int]] = {}
        self._listings: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        self._set_clock()

    def receive(self, message: ToCoordinator) -> None:
        with self._recovering():
            if isinstance(message, Heartbeat):
                self._heartbeat(message)
            else:
                self._handle(message)

    def wake(self, job_id: str) -> None:
        """A job, or with no id a node, was changed in the database."""
        with self._recovering():
            if job_id:
                self._follow_job(job_id)
            else:
                self._follow_nodes()

    def advance_jobs(self) -> None:
        """The tick. Also makes up for any wake that was lost."""
        with self._recovering():
            if not self._scheduler.world.jobs:
                self._set_clock()
            self._follow_nodes()
            self._follow_jobs()
            self._handle(events.Tick())
            self._store_summaries()
            self._store_listings()
            health.mark_coordinator_alive()

    def _set_clock(self) -> None:
        """While jobs run, time is monotonic: no wait may run out because someone set the clock."""
        self._clock_offset = time.time() - time.monotonic()

    def _now(self) -> float:
        return time.monotonic() + self._clock_offset

    @property
    def _scheduler(self) -> Scheduler:
        if self._cached is None:
            outside = replace(loading.surroundings(), last_listing=self._last_listing)
            self._cached = Scheduler(outside, rebuilding=True)
            for node in loading.known_nodes():
                self._handle(node)
            self._follow_jobs()
            self._handle(events.Rebuilt())
        return self._cached

    @contextmanager
    def _recovering(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.exception("starting again from the database")
            self._cached = None
            if isinstance(error, JobFault):
                _fail_if_lasting(error)
            connection.close()

    def _handle(self, event: events.Event) -> None:
        scheduler = self._scheduler
        self._carry_out(scheduler.handle(event, self._now()))

    def _carry_out(self, instructions: list[events.Instruction]) -> None:
        changes: dict[state.Job, list[events.JobChange]] = defaultdict(list)
        sends = []
        for instruction in instructions:
            match instruction:
                case events.Send():
                    sends.append(instruction)
                case events.NodeChanged():
                    recording.record_node(instruction.node)
                case events.ListingSeen():
                    key = instruction.node, instruction.patterns
                    self._listings.pop(key, None)  # The newest goes last.
                    self._listings[key] = instruction.paths
                case _:
                    changes[instruction.job].append(instruction)
        overtaken = []
        for job, each in changes.items():
            with job.in_hand():
                if not recording.record_job(job, each):
                    overtaken.append(job)
        for send in sends:
            if not self._courier.to_node(send.node, send.message):
                break  # The broker is down. Heartbeats and ticks will make up for the rest.
        for job in overtaken:
            if not job.ended:
                self._handle(events.JobStopped(job.id))

    def _follow_jobs(self) -> None:
        stored = dict(Job.objects.active().order_by("created_at").values_list("id", "run"))
        known = {job.id: job.request.run for job in self._scheduler.world.jobs.values()}
        for job_id in known | stored:
            if known.get(job_id) != stored.get(job_id):
                self._follow_job(job_id)

    def _follow_job(self, job_id: str) -> None:
        known = self._scheduler.world.jobs.get(job_id)
        stored = rows.find(Job, {"id": job_id, "finished_at": None})
        if known and (stored is None or stored.run != known.request.run):
            self._handle(events.JobStopped(job_id))
        elif known:
            return
        if stored:
            with working_on(stored.id, stored.run):
                event = loading.arrival(stored)
            if isinstance(event, events.JobResumed):
                recording.mark_running(stored.id, stored.run)
            self._handle(event)

    def _follow_nodes(self) -> None:
        drain_requested = dict(Node.objects.values_list("name", "drain_requested"))
        for name, node in list(self._scheduler.world.nodes.items()):
            if name not in drain_requested:
                self._handle(events.NodeForgotten(name))
            elif drain_requested[name] and not node.draining:
                self._handle(events.DrainRequested(name))

    def _heartbeat(self, beat: Heartbeat) -> None:
        name, world = beat.info.name, self._scheduler.world
        if name not in world.nodes and not Node.objects.filter(name=name).exists():
            self._courier.to_node(name, Dismiss(beat.incarnation, "it is not in the cluster"))
            return
        self._handle(beat)
        node = world.nodes[name]
        refreshed_at, running = self._refreshed.get(name, (0.0, 0))
        is_due = world.now - refreshed_at >= _NODE_REFRESH_SECONDS
        if is_due or running != len(node.running):
            self._refreshed[name] = (world.now if is_due else refreshed_at, len(node.running))
            recording.record_node(node)
        if is_due:
            self._release(name, set(beat.jobs) - world.jobs.keys())

    def _release(self, node: str, jobs: set[str]) -> None:
        """Have a node delete the scratch data of jobs that can never need it again."""
        if not jobs:
            return
        resumable = ~Q(state=Job.State.SUCCEEDED) & ~Q(finished_at__lt=lifecycle.resumable_since())
        kept = Job.objects.filter(resumable, id__in=jobs).values_list("id", flat=True)
        if released := jobs.difference(kept):
            self._courier.to_node(node, Tidy(release=tuple(released)))

    def _store_listings(self) -> None:
        """Left for the tick, so that starting a job does not wait for the disk."""
        unstored, self._listings = self._listings, {}
        for (node, patterns), paths in unstored.items():
            with suppress(OSError):
                listings.remember(node, patterns, paths)

    def _last_listing(self, node: str, patterns: Sequence[str]) -> list[str]:
        self._store_listings()
        return listings.recall(node, patterns)

    def _store_summaries(self) -> None:
        scheduler = self._scheduler
        summaries = {}
        for job in scheduler.world.jobs.values():
            with job.in_hand():
                data = summaries[job.id] = encode(scheduler.summary(job.id))
                if data != self._summaries.get(job.id):
                    Job.objects.active().filter(id=job.id).update(summary_data=data)
        self._summaries = summaries


def _fail_if_lasting(fault: JobFault) -> None:
    """Otherwise the same error would come again after each start, and stop every other job."""
    error = fault.__cause__
    if isinstance(error, DatabaseError) and not isinstance(error, DataError | IntegrityError):
        return  # The database is away, locked or full, whatever the job.
    problem = f"the coordinator could not go on with this job: {error!r:.1000}"
    with suppress(DatabaseError):
        lifecycle.finish(fault.job, fault.run, Job.State.FAILED, error=problem)
