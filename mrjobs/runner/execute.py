"""One attempt from start to finish: give a station its files, run the order, take the output."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from mrjobs.errors import Unreachable
from mrjobs.protocol.files import OutputFile
from mrjobs.protocol.messages import Inspected, Refused, Sampled
from mrjobs.protocol.work import Failure, Outcome, Program, Sample, Work
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.failures import Failed, failure_of
from mrjobs.runner.servant import Servant
from mrjobs.runner.stations import Station, Stations
from mrjobs.runner.supplies import Supplies
from mrjobs.runner.vetting import is_plausible, sparing_the_host
from mrjobs.runner.wire import Done, InspectOrder, Order, Places, RunOrder, SampleOrder

INSPECT_SECONDS = 600
SAMPLE_SECONDS = 30

_WRONG_ANSWER = Failure("crash", "the runner answered something that it was not asked")
_ALTERED = Failure("script", "the script altered what its runner reports")


class Execution:
    """`inspect`, `sample` and `run` return their failures. Use it for one of them, once."""

    def __init__(self, stations: Stations, supplies: Supplies, attempt: Attempt) -> None:
        self._stations = stations
        self._supplies = supplies
        self._attempt = attempt
        self._started: float | None = None

    def inspect(self, program: Program) -> Inspected | Refused:
        order, seconds = partial(InspectOrder, program), min(program.timeout, INSPECT_SECONDS)
        try:
            with self._carried_out(program, None, order, seconds) as (done, _, _):
                if done.shape is None or done.failure:
                    return Refused(done.failure or _WRONG_ANSWER)
                return Inspected(done.shape)
        except Exception as error:
            return Refused(self._failure(error))

    def sample(self, work: Work, records: int) -> Sampled:
        order = partial(SampleOrder, work, records=records)
        seconds = min(work.program.timeout, SAMPLE_SECONDS)
        try:
            with self._carried_out(work.program, work, order, seconds) as (done, _, _):
                sample = done.sample or Sample(failure=_WRONG_ANSWER)
                sample = replace(sample, failure=done.failure or sample.failure)
        except Exception as error:
            sample = Sample(failure=self._failure(error))
        return Sampled(replace(sample, log=sample.log or str(self._attempt.log)))

    def run(self, work: Work) -> Outcome:
        try:
            outcome = self.run_or_raise(work)
        except Exception as error:
            outcome = Outcome(failure=self._failure(error))
        return replace(
            outcome,
            log=str(self._attempt.log),
            seconds=time.monotonic() - self._started if self._started else 0.0,
            peak_memory=self._attempt.peak_memory,
            remote_bytes=0,
            remote_seconds=0.0,
            reused=False,
        )

    def run_or_raise(self, work: Work) -> Outcome:
        program, order = work.program, partial(RunOrder, work)
        with self._carried_out(program, work, order, program.timeout) as (done, station, folder):
            outcome = done.outcome or Outcome(failure=_WRONG_ANSWER)
            if done.failure:
                return Outcome(failure=done.failure, span=outcome.span)
            if outcome.failure:
                return outcome
            if work.final and program.output is not None:
                staged = (self._stage(work, station, folder, file.name) for file in outcome.files)
                return replace(outcome, files=tuple(staged))
            self._supplies.keep(work, station.workspace.take(folder, "output")[0])
            return outcome

    @contextlib.contextmanager
    def _carried_out(
        self, program: Program, work: Work | None, order: Callable[[Places], Order], seconds: float
    ) -> Iterator[tuple[Done, Station, str]]:
        """Yields the answer while the attempt's folder, whose name comes last, still exists."""
        supplies = self._supplies
        with contextlib.closing(supplies), contextlib.ExitStack() as held:
            station = held.enter_context(self._stations.reserve(program, self._attempt))
            self._started = time.monotonic()
            files = station.workspace.files_of(program, supplies)
            sources = b""
            if work and work.sources:
                gathered = held.enter_context(station.workspace.sources_folder())
                supplies.place_sources(work, gathered)
                sources = bytes(gathered)
            servant = Servant(program, work.pieces if work else (), files, supplies, self._attempt)
            folder = held.enter_context(station.workspace.attempt_folder())
            places = Places(
                supplies.node, bytes(files.code), bytes(folder), sources, servant.local_files()
            )
            done = station.carry_out(order(places), servant, seconds)
            self._attempt.check()
            if not is_plausible(done, work):
                raise Failed(_ALTERED)
            done = sparing_the_host(done, folder)
            servant.check_inputs()
            yield replace(done, failure=servant.trouble or done.failure), station, folder.name

    def _stage(self, work: Work, station: Station, folder: str, name: str) -> OutputFile:
        self._attempt.check()
        taken, size = station.workspace.take(folder, "files", name)
        try:
            self._supplies.stage(work, name, taken)
        except Unreachable as error:
            raise Failed(Failure("node", str(error))) from None
        finally:
            taken.unlink(missing_ok=True)
        return OutputFile(name, size, self._supplies.node)

    def _failure(self, error: Exception) -> Failure:
        return self._attempt.stopped or failure_of(error)
