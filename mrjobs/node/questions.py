"""Answering the coordinator's and the web server's questions. None waits for a slot."""

import logging
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor

from mrjobs.node.site import Site
from mrjobs.node.supplies import NodeSupplies
from mrjobs.protocol.messages import (
    Answer,
    Ask,
    Browse,
    Browsed,
    Hashed,
    HashFiles,
    Inspect,
    ListFiles,
    Publish,
    Published,
    Refused,
    Reply,
    TrySample,
)
from mrjobs.protocol.work import Work
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.execute import Execution
from mrjobs.runner.failures import failure_of
from mrjobs.runner.machine import list_files

log = logging.getLogger(__name__)

FILE_THREADS = 32
SCRIPT_THREADS = 16
SCRIPTS_PER_OWNER = 8  # So that scripts that hang as they load hold up only their owner.


class Questions:
    """Thread-safe."""

    def __init__(self, site: Site, send: Callable[[Answer], object]) -> None:
        self._site = site
        self._send = send
        # Apart, so that scripts that hang as they load cannot hold up a listing.
        self._for_files = ThreadPoolExecutor(FILE_THREADS, "question")
        self._for_scripts = ThreadPoolExecutor(SCRIPT_THREADS, "script")
        self._lock = threading.Lock()
        self._open: dict[str, tuple[str, Attempt]] = {}
        self._waiting: dict[str, deque[tuple[Ask, Attempt]]] = defaultdict(deque)  # By owner.
        self._threads: Counter[str] = Counter()

    def ask(self, ask: Ask) -> None:
        with self._lock:
            if ask.id in self._open:
                return
            attempt = Attempt()
            self._open[ask.id] = ask.job, attempt
            match ask.question:
                case Inspect(program) | TrySample(Work(program=program)):
                    self._waiting[program.owner].append((ask, attempt))
                    if self._threads[program.owner] < SCRIPTS_PER_OWNER:
                        self._threads[program.owner] += 1
                        self._for_scripts.submit(self._serve, program.owner)
                case _:
                    self._for_files.submit(self._answer, ask, attempt)

    def stop(self, ids: Collection[str], jobs: Collection[str]) -> None:
        for name, (job, attempt) in dict(self._open).items():
            if name in ids or job in jobs:
                attempt.stop()

    def is_idle(self) -> bool:
        return not self._open

    def _serve(self, owner: str) -> None:
        while True:
            with self._lock:
                if not self._waiting[owner]:
                    self._threads[owner] -= 1
                    return
                ask, attempt = self._waiting[owner].popleft()
            self._answer(ask, attempt)

    def _answer(self, ask: Ask, attempt: Attempt) -> None:
        try:
            reply = self._reply(ask, attempt)
        except Exception as error:
            reply = Refused(failure_of(error))
        try:
            self._send(Answer(ask.id, ask.job, self._site.config.name, reply))
        except Exception:
            log.exception("could not send an answer")
        finally:
            with self._lock:
                del self._open[ask.id]

    def _reply(self, ask: Ask, attempt: Attempt) -> Reply:
        site = self._site
        match ask.question:
            case ListFiles() as question:
                return list_files(site.namespace, question)
            case HashFiles(files):
                digests = {}
                for path, stamp in files.items():
                    attempt.check()
                    digests[path] = site.namespace.digest(path, stamp)
                return Hashed(digests)
            case Browse(folder, limit):
                return Browsed(site.namespace.browse(folder, limit))
            case Publish(folder, manifest, attempts):
                site.namespace.publish(folder, manifest, attempts)
                return Published()
            case Inspect(program):
                site.admit(program)
                return self._execution(ask, attempt).inspect(program)
            case TrySample(work, records):
                site.admit(work.program)
                return self._execution(ask, attempt).sample(work, records)

    def _execution(self, ask: Ask, attempt: Attempt) -> Execution:
        supplies = NodeSupplies(self._site, ask.addresses, attempt)
        return Execution(self._site.runners, supplies, attempt)
