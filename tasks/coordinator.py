"""The coordinator's Celery worker, and the beat schedule that gives it a clock."""

import logging
import threading

from celery.beat import Scheduler
from django.conf import settings
from django.db import DatabaseError
from django.db.backends.signals import connection_created

from mrjobs import collector
from mrjobs.broker import ADVANCE_TASK, COORDINATOR_QUEUE, WAKE_TASK, Payload, app, task_name
from mrjobs.errors import MrjobsError
from mrjobs.jobs import store
from mrjobs.jobs.coordinator.core import Coordinator
from mrjobs.jobs.coordinator.housekeeping import keep_sweeping
from mrjobs.jobs.coordinator.lock import SoleCoordinator
from mrjobs.jobs.coordinator.recording import flush_lazily
from mrjobs.protocol.messages import Answer, Heartbeat, Report
from mrjobs.scheduling.scheduler import TICK_SECONDS

log = logging.getLogger(__name__)

BEAT_SCHEDULE = {
    "advance-jobs": {
        "task": ADVANCE_TASK,
        "schedule": TICK_SECONDS,
        # Ticks pile up while no coordinator runs, and only the newest matters.
        "options": {"queue": COORDINATOR_QUEUE, "expires": 10},
    }
}


def run_worker() -> None:
    """Be the coordinator until told to stop. Raises MrjobsError if there is one already."""
    connection_created.connect(flush_lazily)
    lock = SoleCoordinator()
    _register(Coordinator(store.courier()), lock)
    threading.Thread(target=keep_sweeping, args=[threading.Event()], daemon=True).start()
    collector.settle()
    app.Worker(
        hostname="coordinator@mrjobs",
        queues=[COORDINATOR_QUEUE],
        pool_cls="solo",
        concurrency=1,
        without_mingle=True,
        without_gossip=True,
        quiet=True,
    ).start()


class Punctual(Scheduler):  # type: ignore[misc]
    """Celery's own wakes 10 ms early, and then spins on a core until the tick is due."""

    def adjust(self, n: float, drift: float = 0.0) -> float:
        return n


def run_beat() -> None:
    app.conf.update(broker_url=settings.REDIS_URL, beat_schedule=BEAT_SCHEDULE)
    app.Beat(scheduler=Punctual, quiet=True, loglevel="WARNING").run()


def _register(coordinator: Coordinator, lock: SoleCoordinator) -> None:
    def receive(payload: Payload) -> None:
        try:
            message = store.courier().open_on_server(payload)
        except FileNotFoundError:
            return  # Its parcel has expired. The sender will be asked again.
        coordinator.receive(message)

    def wake(job_id: str) -> None:
        coordinator.wake(job_id)

    def advance_jobs() -> None:
        try:
            lock.confirm()
        except MrjobsError as error:
            raise SystemExit(str(error)) from None
        except DatabaseError as error:
            log.warning("the database is out of reach: %s", error)
        else:
            coordinator.advance_jobs()

    # Flower is left to the attempts: these would crowd them out, at three events each.
    for kind in (Report, Answer, Heartbeat):
        app.task(receive, name=task_name(kind), send_events=False)
    app.task(wake, name=WAKE_TASK, send_events=False)
    app.task(advance_jobs, name=ADVANCE_TASK, send_events=False)
