"""The attempts on a node: running each once, however often or late its launch arrives."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from msgspec.structs import replace

from mrjobs.node.reuse import ReuseStore, fingerprint
from mrjobs.node.scratch import is_id
from mrjobs.node.site import Site
from mrjobs.node.supplies import NodeSupplies
from mrjobs.protocol.messages import Launch, Report, Running
from mrjobs.protocol.work import Failure, Outcome, Work
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.execute import Execution
from mrjobs.runner.failures import Failed, failure_of

IDS_REMEMBERED = 20_000


@dataclass
class _Active:
    job: str
    attempt: Attempt = field(default_factory=Attempt)
    log_sent: int = 0


class Launches:
    """Thread-safe. At most `slots` attempts run at once; any others wait, and count as running."""

    def __init__(self, site: Site, send: Callable[[Report], object]) -> None:
        self._site = site
        self._send = send
        self._reuse = ReuseStore(site.kept)
        self._slots = ThreadPoolExecutor(max(1, site.config.slots), "slot")
        self._lock = threading.Lock()
        self._active: dict[str, _Active] = {}
        self._finished: dict[str, dict[str, Outcome]] = {}  # By job, until it is released.
        self._barred: OrderedDict[str, None] = OrderedDict()  # Killed, or of a released job.

    def launch(self, launch: Launch) -> None:
        name, job = launch.work.attempt, launch.work.program.job
        with self._lock:
            outcome = self._finished.get(job, {}).get(name)
            if outcome is None and name not in self._active and name not in self._barred:
                active = self._active[name] = _Active(job)
                self._slots.submit(self._run, launch, active.attempt)
        if outcome is not None:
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
            for job in jobs:
                self._bar(self._finished.pop(job, {}))
            names = [name for name, active in self._active.items() if active.job in jobs]
        for name in names:
            self.kill(name)

    def stop_all(self, failure: Failure) -> None:
        for active in list(self._active.values()):
            active.attempt.stop(failure)

    def is_idle(self) -> bool:
        return not self._active

    def jobs(self) -> set[str]:
        return set(self._finished)

    def running(self) -> tuple[Running, ...]:
        """For a heartbeat: each with its log, if that has grown since the last call."""
        listed = []
        for name, active in dict(self._active).items():
            log = active.attempt.log
            grown, active.log_sent = log.size > active.log_sent, log.size
            listed.append(Running(name, active.attempt.progress, str(log) if grown else None))
        return tuple(listed)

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
                self._finished.setdefault(job, {})[name] = outcome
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
        key = fingerprint(work, site.config.name, packages, site.config.environment)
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
        self._send(Report(self._site.config.name, name, outcome))

    def _bar(self, names: Collection[str]) -> None:
        self._barred.update(dict.fromkeys(names))
        while len(self._barred) > IDS_REMEMBERED:
            self._barred.popitem(last=False)
