"""The engine's entry points: learn a script's shape, run one task, or try a few records."""

import gc
import io
import threading
from bdb import BdbQuit
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any

from mrjobs.engine import budget, columns, context, keybytes, keycolumns, taskfile
from mrjobs.engine.combining import Aggregating, Calling, Combiner
from mrjobs.engine.context import Task
from mrjobs.engine.fold import Aggregator
from mrjobs.engine.frames import Pairs
from mrjobs.engine.host import Host
from mrjobs.engine.mapping import DatasetMap, PairMap, TooManyBadRecords
from mrjobs.engine.parts import Parts, PartWriter
from mrjobs.engine.plan import Plan, Round, Stage, plan_of
from mrjobs.engine.reducing import reduce
from mrjobs.engine.result import as_dict
from mrjobs.engine.script import forget_job, script_of
from mrjobs.engine.shuffle import CombiningShuffle, Shuffle
from mrjobs.engine.tables import export
from mrjobs.engine.tables.layout import Layout
from mrjobs.errors import InputError, UsageError
from mrjobs.limits import LOG_BYTES_PER_ATTEMPT
from mrjobs.protocol.files import OutputFile
from mrjobs.protocol.work import Failure, Outcome, Program, Sample, Shape, Work

__all__ = ["forget_job", "inspect_script", "on_error", "run_task", "sample_task"]

_SAMPLE_PAIRS = 200
_SAMPLE_CHARACTERS = 300
# Pairs are short-lived and hold no cycles; collecting as often as usual costs a third of the time.
_COLLECT_EVERY = 200_000

on_error: ContextVar[Callable[[BaseException, Failure], None] | None] = ContextVar(
    "on_error", default=None
)
"""Called on a `debug` task's exception while its job is still live, to open a debugger there."""

_one_at_a_time = threading.RLock()  # `job` and the imported modules are the whole process's.


def inspect_script(program: Program, code: Path, host: Host) -> Shape | Failure:
    """Load a script, and say what stages it has or why it is not a job."""
    task = _task(Work(attempt="", program=program, stage=0, index=0, final=False), code, host)
    try:
        with _loaded(task) as plan:
            return plan.shape()
    except BaseException as error:
        return _failure(task, error)


def run_task(work: Work, code: Path, host: Host, *, debug: bool = False) -> Outcome:
    """Run one attempt. It returns a failure rather than raising, unless `debug` is set."""
    task = _task(work, code, host)
    try:
        with _loaded(task, debug=debug) as plan:
            ending = _run(task, plan)
    except BaseException as error:
        if debug and _is_for_a_debugger(error):
            raise
        ending = {"failure": _failure(task, error)}
    return Outcome(
        span=task.span,
        records_in=task.records_in,
        counters=task.counters,
        bad_records=tuple(task.bad_records),
        hot_key=task.hot_key,
        **ending,
    )


def sample_task(work: Work, code: Path, host: Host, records: int) -> Sample:
    """What the first map function emits for the first `records` records."""
    task = _task(work, code, host)
    shown: list[tuple[str, str]] = []
    emitted = 0

    def show(pairs: Pairs) -> None:
        nonlocal emitted
        emitted += len(pairs.keys)
        room = _SAMPLE_PAIRS - len(shown)
        keys = keycolumns.to_python(pairs.canonical_keys().slice(0, room))
        for key, value in zip(keys, columns.to_python(pairs.values.slice(0, room)), strict=True):
            shown.append((repr(key)[:_SAMPLE_CHARACTERS], repr(value)[:_SAMPLE_CHARACTERS]))

    failure = None
    log = _Log()
    try:
        with redirect_stdout(log), redirect_stderr(log), _loaded(task) as plan:
            first = plan.stages[0].maps[0]
            DatasetMap(task, first, plan, show, partial(_failure, task), records).run()
    except BaseException as error:
        failure = _failure(task, error)
    text = log.getvalue().encode("utf-8", "backslashreplace").decode()
    return Sample(
        records=task.records_in, pairs=tuple(shown), emitted=emitted, log=text, failure=failure
    )


class _Log(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(0, LOG_BYTES_PER_ATTEMPT - self.tell())])
        return len(text)


def _task(work: Work, code: Path, host: Host) -> Task:
    return Task(work, code, host, budget.DEFAULT.within(work.program.memory))


@contextmanager
def _loaded(task: Task, *, debug: bool = False) -> Iterator[Plan]:
    with _one_at_a_time:
        script = script_of(task.work.program)
        task.args = script.args
        thresholds = gc.get_threshold()
        gc.set_threshold(_COLLECT_EVERY)
        try:
            with script.active(task.code), context.running(task), _debugged(task, debug):
                names = script.namespace()
                # How often the top level runs depends on placement, so it cannot count.
                task.counters.clear()
                plan = plan_of(names, task.work.program)
                task.may_be_kept = plan.reuse and task.work.stage == 0
                yield plan
        finally:
            gc.set_threshold(*thresholds)


@contextmanager
def _debugged(task: Task, debug: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if debug and _is_for_a_debugger(error) and (hook := on_error.get()):
            hook(error, _failure(task, error))
        raise


def _is_for_a_debugger(error: BaseException) -> bool:
    # Only the scheduler can give a reader's error its line, or tell that a split began wrongly.
    return not isinstance(error, InputError | TooManyBadRecords)


def _failure(task: Task, error: BaseException) -> Failure:
    if isinstance(error, KeyboardInterrupt | BdbQuit):
        raise error
    if isinstance(error, TooManyBadRecords):
        return error.failure
    script = script_of(task.work.program)
    return task.blame.failure(error, script.name, script.files)


def _run(task: Task, plan: Plan) -> dict[str, Any]:
    """Write the task's output, and return the fields of its outcome that describe it."""
    work = task.work
    if work.stage >= len(plan.stages) or work.final != (work.stage == len(plan.stages) - 1):
        raise UsageError("the script's steps must be the same on every node and in every task")
    stage = plan.stages[work.stage]
    reducers = [round_.reducer for round_ in (stage.reduces, stage.shuffles_for) if round_]
    if any(isinstance(reducer, Aggregator) and reducer.collects for reducer in reducers):
        task.budget = task.budget.for_lists()
    path = task.host.folder / "output"
    with path.open("wb") as file:
        writer = taskfile.Writer(file)
        if stage.shuffles_for:
            shuffle = _shuffle(task, stage, writer)
            _produce(task, plan, stage, shuffle.add)
            shuffle.close()
            digest = writer.finish(keybytes.BUCKETING)
        else:
            part = PartWriter(writer, task.budget, plan.key_names if work.final else ())
            _produce(task, plan, stage, part.add)
            digest = writer.finish(part.about)
    ending = {"records_out": writer.rows, "output_bytes": writer.size, "digest": digest}
    if work.final and work.program.output is not None:
        files = _write_files(task, path, plan.key_names) if writer.rows else _files(task)
        path.unlink()
        ending |= {"files": files, "output_bytes": sum(file.size for file in files)}
    return ending


def _produce(task: Task, plan: Plan, stage: Stage, deliver: Callable[[Pairs], None]) -> None:
    pair_maps: list[PairMap] = []
    for round_ in reversed(stage.maps):
        if round_.form == "map_pair":
            pair_maps.insert(0, PairMap(task, round_, deliver))
            deliver = pair_maps[0].add
    if stage.reduces:
        assert stage.reduces.reducer is not None
        reduce(task, stage.reduces.reducer, _combiner(task, stage.reduces), deliver)
    else:
        if task.work.stage:
            task.previous = _previous(task)
        DatasetMap(task, stage.maps[0], plan, deliver, partial(_failure, task)).run()
    for pair_map in pair_maps:
        pair_map.close()


def _shuffle(task: Task, stage: Stage, writer: taskfile.Writer) -> Shuffle | CombiningShuffle:
    combiner = _combiner(task, stage.maps[-1])
    if combiner is None:
        return Shuffle(writer, task.budget, from_pieces=stage.reduces is None)
    return CombiningShuffle(writer, task.budget, combiner)


def _combiner(task: Task, round_: Round) -> Combiner | None:
    combiner = round_.reducer if isinstance(round_.reducer, Aggregator) else round_.combiner
    if isinstance(combiner, Aggregator):
        return Aggregating(combiner)
    return None if combiner is None else Calling(combiner, task.blame)


def _previous(task: Task) -> Callable[[], dict[Any, Any]]:
    # Fetched now, where a loss is charged to its producer and not taken for the script's error.
    parts = []
    for source in task.work.sources:
        with task.blame.fetching(source):
            path = task.host.source(source)
            taskfile.verify(path)
        parts.append((path, source.ranks))
    return cache(lambda: as_dict(Parts(parts), "job.previous"))


def _write_files(task: Task, part: Path, key_names: tuple[str, ...]) -> tuple[OutputFile, ...]:
    work = task.work
    table_format = work.program.output_format
    parts = Parts([(part, [piece.rank for piece in work.pieces])])
    task.output_folder.mkdir(exist_ok=True)
    layout = Layout(parts.about, key_names)
    with (task.output_folder / f"part-{work.index:05}.{table_format}").open("xb") as file:
        file.writelines(export.stream(parts, layout, table_format, scratch=task.host.folder))
    return _files(task)


def _files(task: Task) -> tuple[OutputFile, ...]:
    paths = sorted(task.output_folder.iterdir()) if task.output_folder.exists() else []
    return tuple(OutputFile(path.name, path.stat().st_size, task.host.node) for path in paths)
