"""Takes the coordinator's messages and says how the node is. No method here waits for work."""

import logging
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor

import msgspec
import redis

from mrjobs.broker import Courier, Payload
from mrjobs.errors import MrjobsError, Unreachable
from mrjobs.node.disk import Disk
from mrjobs.node.launches import Launches
from mrjobs.node.questions import Questions
from mrjobs.node.site import Site
from mrjobs.protocol.messages import (
    Answer,
    Ask,
    Dismiss,
    Heartbeat,
    Launch,
    NodeInfo,
    Tidy,
    ToNode,
)

log = logging.getLogger(__name__)


class Agent:
    """Thread-safe. `dismiss` is called with the reason when the coordinator sends it away."""

    def __init__(
        self,
        site: Site,
        info: NodeInfo,
        incarnation: int,
        courier: Courier,
        dismiss: Callable[[str], None],
    ) -> None:
        self.incarnation = incarnation
        self.heard_at = time.monotonic()
        self._site = site
        self._info = info
        self._courier = courier
        self._dismiss = dismiss
        self._disk = Disk(site)
        self._launches = Launches(site, courier.to_coordinator)
        self._questions = Questions(site, self._send_answer)
        self._parcels = ThreadPoolExecutor(4, "parcel")
        self._cleaner = ThreadPoolExecutor(1, "cleaner")
        self._cleaning: set[str] = set()

    def receive(self, payload: Payload) -> None:
        self.heard_at = time.monotonic()
        if isinstance(payload, str):
            self._parcels.submit(self._open, payload)
        else:
            self._open(payload)

    def handle(self, message: ToNode) -> None:
        match message:
            case Launch() if message.incarnation == self.incarnation:
                self._launches.launch(message)
            case Ask():
                self._questions.ask(message)
            case Tidy():
                for attempt in message.kill:
                    self._launches.kill(attempt)
                self._questions.stop(message.kill, message.release)
                self._release(message.release)
            case Dismiss() if message.incarnation >= self.incarnation:
                self._dismiss(message.reason)

    def beat(self, *, draining: bool = False, leaving: bool = False) -> bool:
        """Send a heartbeat. False if the broker did not take it."""
        return self._courier.to_coordinator(
            Heartbeat(
                info=self._info,
                incarnation=self.incarnation,
                running=() if leaving else self._launches.running(),
                jobs=tuple(self._launches.jobs().union(self._site.scratch.jobs())),
                vitals=self._disk.vitals,
                paused=self._disk.paused,
                draining=draining,
                leaving=leaving,
            )
        )

    def tend(self) -> None:
        """Housekeeping, about once a second. It may be slow, so it is kept from the heartbeats."""
        site, was_paused = self._site, self._disk.paused
        self._release(site.scratch.abandoned())
        self._disk.tend()
        if bool(self._disk.paused) != bool(was_paused):
            log.warning("%s", f"paused: {self._disk.paused}" if not was_paused else "resumed")
        site.pool.tend(site.memory.most)
        site.pool.warm(0, spares=min(1, site.config.slots))

    def is_idle(self) -> bool:
        return self._launches.is_idle() and self._questions.is_idle()

    def abandon_work(self) -> None:
        """The coordinator learns of it from the last heartbeat, or from the next incarnation."""
        self._launches.stop_all()

    def _open(self, payload: Payload) -> None:
        try:
            message = self._courier.open_on_node(payload)
        except (Unreachable, msgspec.DecodeError) as error:
            log.warning("dropped a message: %s", error)  # If it matters, it is sent again.
        else:
            self.handle(message)

    def _send_answer(self, answer: Answer) -> None:
        if answer.job:
            self._courier.to_coordinator(answer)
            return
        try:
            self._courier.to_web(answer)
        except (Unreachable, redis.RedisError, OSError) as error:
            log.warning("could not answer the web server: %s", error)

    def _release(self, jobs: Collection[str]) -> None:
        self._launches.release(jobs)
        for job in set(jobs) - self._cleaning:
            self._cleaning.add(job)
            self._cleaner.submit(self._clean, job)

    def _clean(self, job: str) -> None:
        site = self._site
        try:
            site.pool.forget([job])
            if staging := site.scratch.staging(job):
                namespace = site.namespace_via(staging.via, staging.address, staging.folder)
                namespace.discard(staging.folder, job)
        except (MrjobsError, OSError) as error:
            log.warning("could not discard the staged output of job %s: %s", job, error)
        finally:
            site.scratch.release(job)
            self._cleaning.discard(job)
