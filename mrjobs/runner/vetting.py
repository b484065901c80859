"""A script shares its runner with the engine, so can alter what that answers.

The coordinator adds these figures up, stores them and acts on them. Only an answer that the engine
could have given is passed on.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from mrjobs import limits
from mrjobs.protocol.work import Failure, Outcome, Shape, Work
from mrjobs.runner.wire import Done

_LARGEST_FIGURE = 2**63 // limits.TASKS_PER_JOB  # A whole job's then still fit in 64 bits.
_LONGEST_TEXT = 64 * limits.KB
_LONGEST_NAME = 1000
_MOST_STAGES = 10_000
_FULL_BELOW = 64 * limits.MB


def is_plausible(done: Done, work: Work | None) -> bool:
    sources = {source.attempt for source in work.sources} if work else set()
    failures = [done.failure, done.sample and done.sample.failure]
    if done.outcome:
        failures += [done.outcome.failure, *done.outcome.bad_records]
    return (
        all(_is_failure(failure, sources) for failure in failures if failure)
        and (done.shape is None or _is_shape(done.shape))
        and (done.outcome is None or (work is not None and _is_outcome(done.outcome, work)))
    )


def sparing_the_host(done: Done, folder: Path) -> Done:
    """Let a runner blame its host only if the disk under `folder` really is full.

    Such failures rest the node for everyone's jobs, and any script can raise a full disk's error.
    As a crash it is retried all the same, but counts only against the task.
    """

    def checked(failure: Failure | None) -> Failure | None:
        if failure and failure.kind == "node" and shutil.disk_usage(folder).free >= _FULL_BELOW:
            return replace(failure, kind="crash")
        return failure

    outcome = done.outcome
    if outcome and outcome.failure:
        outcome = replace(outcome, failure=checked(outcome.failure))
    return replace(done, failure=checked(done.failure), outcome=outcome)


def _is_failure(failure: Failure, sources: set[str]) -> bool:
    texts = (failure.message, failure.traceback, failure.path, failure.record)
    return (
        _are_short(texts, _LONGEST_TEXT)
        and _are_figures(failure.line, failure.script_line)
        # Naming a node takes it from every job, and naming no real source is retried for free.
        and not failure.unreachable
        and sources.issuperset(failure.sources)
    )


def _is_shape(shape: Shape) -> bool:
    return 0 < len(shape.stages) <= _MOST_STAGES and shape.stages[0].form is not None


def _is_outcome(outcome: Outcome, work: Work) -> bool:
    hot, span = outcome.hot_key, outcome.span
    return (
        _are_figures(outcome.records_in, outcome.records_out, outcome.output_bytes)
        and (span is None or _are_figures(span.lines))
        and len(outcome.counters) <= limits.COUNTERS_PER_TASK
        and len(outcome.bad_records) <= work.program.max_bad_records
        and _are_short([outcome.digest, hot.key if hot else "", *outcome.counters], _LONGEST_NAME)
    )


def _are_figures(*figures: int) -> bool:
    return all(0 <= figure < _LARGEST_FIGURE for figure in figures)


def _are_short(texts: Iterable[str], longest: int) -> bool:
    return all(len(text) <= longest for text in texts)
