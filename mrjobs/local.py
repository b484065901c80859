"""`mrjobs.run`: the cluster's scheduler and engine, on this machine's cores with no server."""

import os
import queue
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from msgspec.structs import replace

from mrjobs import builtin
from mrjobs.builtin.resolve import resolve
from mrjobs.errors import JobFailed
from mrjobs.protocol import messages
from mrjobs.protocol.options import Datasets, Options, PathLike, build_spec_here
from mrjobs.protocol.results import Summary
from mrjobs.protocol.spec import JobSpec
from mrjobs.protocol.work import Work
from mrjobs.runner.machine import NODE, Machine
from mrjobs.runner.process import core_count
from mrjobs.scheduling import events
from mrjobs.scheduling.plans import Request
from mrjobs.scheduling.scheduler import Scheduler
from mrjobs.scheduling.state import Surroundings
from mrjobs.storage.namespace import Namespace
from mrjobs.text import printable

if TYPE_CHECKING:
    from mrjobs.engine.result import Result

Watcher = Callable[[Summary], None]

_TICK_SECONDS = 0.2


def run(
    job: PathLike,
    *datasets: Datasets,
    files: Iterable[PathLike] = (),
    slots: int | None = None,
    debug: bool = False,
    watch: Watcher | None = None,
    **options: Unpack[Options],
) -> "Result":
    """Run a script or a built-in over local files, and return its result.

    `datasets` are files, folders or globs, and `files` are shipped with the job. The options are
    those of `mrjobs run`, such as `args={"year": 2026}`. `watch` is called with the job's progress.

    Raises UsageError for a wrong call and JobFailed for a failed job. With `debug` the script runs
    in this process, so `breakpoint()` works and its own exception comes through.
    """
    spec, uploads = build_spec_here(resolve(job), datasets, files, **options)
    spec = builtin.prepare(spec)
    scratch = tempfile.TemporaryDirectory(prefix="mrjobs-")
    try:
        slots = 1 if debug else max(1, slots or core_count())
        ended = _run_in(Path(scratch.name), spec, uploads, slots, debug, watch)
        if ended.manifest is None:
            raise JobFailed(str(ended.failure), ended.failure)
    except BaseException:
        scratch.cleanup()
        raise
    from mrjobs.engine.result import Result

    folder = _keep_only_result(Path(scratch.name), {part.attempt for part in ended.manifest.parts})
    summary = replace(ended.summary, bad_records=tuple(ended.bad_records))
    return Result(folder, ended.manifest, summary, keep=scratch)


def _run_in(
    folder: Path, spec: JobSpec, uploads: dict[str, bytes], slots: int, debug: bool,
    watch: Watcher | None,
) -> events.JobEnded:  # fmt: skip
    # Nothing is kept between runs, so tasks can be sized for speed alone.
    spec = replace(spec, reuse=False)
    request = Request(os.urandom(6).hex(), spec, reads_sidecar=builtin.reads_sidecar(spec))
    namespace = Namespace.of_filesystem()
    try:
        with (
            ThreadPoolExecutor(slots + 3) as threads,
            Machine(folder, namespace, uploads, slots, in_process=debug, echo=_echo) as machine,
        ):
            # The result needs Polars, which can load while the runners do the same.
            threads.submit(import_module, "mrjobs.engine.result")
            return _Driver(machine, slots, None if debug else threads, watch).run(request)
    finally:
        if spec.output is not None:
            namespace.discard(spec.output, request.id)
        namespace.close()


class _Driver:
    """Plays both the coordinator and the one node. Without threads, it works between events."""

    def __init__(
        self, machine: Machine, slots: int, threads: ThreadPoolExecutor | None,
        watch: Watcher | None,
    ) -> None:  # fmt: skip
        self._machine = machine
        self._threads = threads
        self._watch = watch
        self._info = messages.NodeInfo(name=NODE, slots=slots)
        self._scheduler = Scheduler(Surroundings(new_id=_new_id, standalone=True))
        self._finished: queue.SimpleQueue[Future[events.Event]] = queue.SimpleQueue()
        self._begun: set[str] = set()

    def run(self, request: Request) -> events.JobEnded:
        self._handle(self._heartbeat())
        ended = self._handle(events.JobSubmitted(request))
        next_tick = time.monotonic() + _TICK_SECONDS
        while not ended:
            try:
                done = self._finished.get(timeout=max(0.0, next_tick - time.monotonic()))
                ended = self._handle(self._collect(done))
            except queue.Empty:
                pass
            if not ended and time.monotonic() >= next_tick:
                next_tick = time.monotonic() + _TICK_SECONDS
                ended = self._handle(self._heartbeat()) or self._handle(events.Tick())
                if self._watch and not ended:
                    self._watch(self._scheduler.summary(request.id))
        return ended

    def _heartbeat(self) -> messages.Heartbeat:
        running = tuple(
            messages.Running(attempt, self._machine.progress(attempt))
            for attempt in self._scheduler.world.running
        )
        return messages.Heartbeat(info=self._info, incarnation=1, running=running)

    def _handle(self, event: events.Event) -> events.JobEnded | None:
        for instruction in self._scheduler.handle(event, time.monotonic()):
            match instruction:
                case events.JobEnded():
                    return instruction
                case events.Send(_, messages.Launch() as launch):
                    self._start(launch.work.attempt, partial(self._report, launch.work))
                case events.Send(_, messages.Ask() as ask):
                    self._start(ask.id, partial(self._answer, ask))
                case events.Send(_, messages.Tidy() as tidy):
                    for attempt in tidy.kill:
                        self._machine.kill(attempt)
        return None

    def _start(self, name: str, action: Callable[[], events.Event]) -> None:
        if name in self._begun:
            return
        self._begun.add(name)
        if self._threads:
            self._threads.submit(action).add_done_callback(self._finished.put)
        else:
            done: Future[events.Event] = Future()
            done.set_result(action())
            self._finished.put(done)

    def _collect(self, done: Future[events.Event]) -> events.Event:
        event = done.result()
        if isinstance(event, messages.Answer):
            self._begun.discard(event.id)  # If it was refused, it is asked again under this id.
        return event

    def _report(self, work: Work) -> messages.Report:
        return messages.Report(NODE, work.attempt, self._machine.run(work))

    def _answer(self, ask: messages.Ask) -> messages.Answer:
        question = ask.question
        assert isinstance(question, messages.ListFiles | messages.Inspect | messages.Publish)
        return messages.Answer(ask.id, ask.job, NODE, self._machine.answer(question))


def _keep_only_result(scratch: Path, parts: set[str]) -> Path:
    outputs = scratch / "outputs"
    for path in outputs.iterdir():
        if path.name not in parts:
            path.unlink()
    shutil.rmtree(scratch / "runners", ignore_errors=True)
    return outputs


def _new_id() -> str:
    return str(uuid.uuid4())


def _echo(text: str) -> None:
    sys.stderr.write(printable(text))
