"""The attempts on a node: running each once, however often or late its launch arrives."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from msgspec.structs import replace

from mrjobs.node.reuse import ReuseStore, fingerprint
from mrjobs.node.sandbox import given_environment
from mrjobs.node.scratch import is_id
from mrjobs.node.site import Site
from mrjobs.node.supplies import NodeSupplies
from mrjobs.protocol.messages import Launch, Report, Running
from mrjobs.protocol.work import Failure, Outcome, Work
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.execute import Execution
from mrjobs.runner.failures import Failed, failure_of

IDS_REMEMBERED = 20_000
OUTCOMES_REMEMBERED = 1000  # A lost report is asked for within seconds of the coordinator's return.
LOGS_PER_HEARTBEAT = 2

_FORGOTTEN = Outcome(failure=Failure("cancelled", "the node had already given this attempt up"))


@dataclass
class _Active:
    job: str
    attempt: Attempt = field(default_factory=Attempt)
    log_sent: int = 0
    log_sent_at: float = 0.0


class Launches:
    """Thread-safe. At most `slots` attempts run at once; any others wait, and count as running."""

    def __init__(self, site: Site, send: Callable[[Report], object]) -> None:
        self._site = site
        self._send = send
        self._reuse = ReuseStore(site.kept)
        self._slots = ThreadPoolExecutor(max(1, site.config.slots), "slot")
        self._lock = threading.Lock()
        self._active: dict[str, _Active] = {}
        self._finished: OrderedDict[str, tuple[str, Outcome]] = OrderedDict()  # With their jobs.
        self._barred: OrderedDict[str, None] = OrderedDict()  # Killed, released or long finished.
        self._stopped = False

    def launch(self, launch: Launch) -> None:
        name, job = launch.work.attempt, launch.work.program.job
        with self._lock:
            if self._stopped:
                return
            if name in self._finished:
                _, outcome = self._finished[name]
            elif name in self._active:
                return
            elif name in self._barred:
                outcome = _FORGOTTEN  # A coordinator that does wait for it would wait for ever.
            else:
                active = self._active[name] = _Active(job)
                self._slots.submit(self._run, launch, active.attempt)
                return
        self._report(name, outcome)

    def kill(self, name: str) -> None:
        """Output that is already committed stays."""
        with self._lock:
            self._bar([name])
            active = self._active.get(name)
        if active:
            active.attempt.stop()

    def release(self, jobs: Collection[str]) -> None:
        with self._lock:
            self._forget([name for name, (job, _) in self._finished.items() if job in jobs])
            names = [name for name, active in self._active.items() if active.job in jobs]
        for name in names:
            self.kill(name)

    def stop_all(self) -> None:
        """For good, and in silence: a failure that it reported would be retried here at once."""
        with self._lock:
            self._stopped = True
            actives = list(self._active.values())
        for active in actives:
            active.attempt.stop()

    def is_idle(self) -> bool:
        return not self._active

    def jobs(self) -> set[str]:
        with self._lock:
            return {job for job, _ in self._finished.values()}

    def running(self) -> tuple[Running, ...]:
        """For a heartbeat, which must stay small: logs that have grown take turns to go along."""
        actives = dict(self._active)
        grown = [name for name, each in actives.items() if each.attempt.log.size > each.log_sent]
        logs = {}
        for name in sorted(grown, key=lambda name: actives[name].log_sent_at)[:LOGS_PER_HEARTBEAT]:
            active = actives[name]
            active.log_sent, active.log_sent_at = active.attempt.log.size, time.monotonic()
            logs[name] = str(active.attempt.log)
        return tuple(
            Running(name, each.attempt.progress, logs.get(name)) for name, each in actives.items()
        )

    def _run(self, launch: Launch, attempt: Attempt) -> None:
        name, job = launch.work.attempt, launch.work.program.job
        try:
            self._check(launch.work)
            with self._site.scratch.in_use(job):
                outcome = self._outcome(launch, attempt)
        except Exception as error:
            outcome = Outcome(failure=attempt.stopped or failure_of(error))
        try:
            with self._lock:
                self._finished[name] = job, outcome
                if len(self._finished) > OUTCOMES_REMEMBERED:
                    self._forget([next(iter(self._finished))])
            self._report(name, outcome)
        finally:
            # Only now: a heartbeat that left it out must not overtake its report.
            with self._lock:
                del self._active[name]

    def _outcome(self, launch: Launch, attempt: Attempt) -> Outcome:
        site, work = self._site, launch.work
        attempt.check()
        packages = site.admit(work.program)
        supplies = NodeSupplies(site, launch.addresses, attempt)
        key = fingerprint(work, site.config.name, packages, given_environment(site.config))
        if key:
            with self._reuse.find(key) as found:
                if found:
                    supplies.keep(work, found[1])
                    return found[0]
            supplies.reuse = self._reuse
        outcome = Execution(site.runners, supplies, attempt).run(work)
        if key and not outcome.failure:
            self._reuse.add_outcome(work, key, outcome)
        reader = supplies.reader
        return replace(
            outcome, remote_bytes=reader.remote_bytes, remote_seconds=reader.remote_seconds
        )

    def _check(self, work: Work) -> None:
        ids = (work.program.job, work.attempt, *(source.attempt for source in work.sources))
        if not all(map(is_id, ids)):
            raise Failed(Failure("node", "the launch holds an id that is not valid"))
        name = self._site.config.name
        if self._site.config.local_only:
            holders = (p.file.holders if p.file.shared else p.file.copies for p in work.pieces)
            if not work.pieces or not any(name in nodes for nodes in holders):
                raise Failed(Failure("node", f"{name} only maps its own files (--local-only)"))

    def _report(self, name: str, outcome: Outcome) -> None:
        if not self._stopped:
            self._send(Report(self._site.config.name, name, outcome))

    def _forget(self, names: Collection[str]) -> None:
        for name in names:
            del self._finished[name]
        self._bar(names)

    def _bar(self, names: Collection[str]) -> None:
        self._barred.update(dict.fromkeys(names))
        while len(self._barred) > IDS_REMEMBERED:
            self._barred.popitem(last=False)
