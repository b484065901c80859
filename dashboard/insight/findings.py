"""What dominates a job's time, and what to do about it.

Each rule speaks only when its cause accounts for a good part of the time, and gives its figures.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from dashboard.insight.effort import Effort, Share, longest_attempt, seconds_of
from mrjobs.formats.kinds import is_compressed
from mrjobs.jobs.models import Attempt, Job, Task
from mrjobs.wording import counted, duration, percent, size

# In a shorter job, start-up costs drown every difference between tasks and nodes.
_WORTH_EXPLAINING_SECONDS = 2.0
_GOOD_PART = 0.3
_LONG_TASK_SECONDS = 3.0


@dataclass(frozen=True)
class Finding:
    """`advice` is ours alone, and may set commands in backquotes. `fact` may quote the user."""

    fact: str
    advice: str = ""


def explain_time(job: Job, effort: Effort) -> list[Finding]:
    if job.duration.total_seconds() < _WORTH_EXPLAINING_SECONDS:
        return list(_repeats(effort))
    found = [
        *_long_task(job, effort),
        *_slow_node(job, effort),
        *_remote_reads(effort),
        *_repeats(effort),
    ]
    return found if found or job.is_active else list(_largest_phase(job, effort))


def _long_task(job: Job, effort: Effort) -> Iterator[Finding]:
    useful = effort.in_state(Attempt.State.SUCCEEDED, Attempt.State.RUNNING)
    if not useful:
        return
    worst = max(useful, key=lambda share: share.longest)
    seconds = worst.longest
    stage = [share for share in useful if share.stage == worst.stage]
    others = sum(share.count for share in stage) - 1
    usual = (seconds_of(stage) - seconds) / others if others > 0 else 0.0
    if seconds < max(_GOOD_PART * job.duration.total_seconds(), 3 * usual, _LONG_TASK_SECONDS):
        return
    attempt = longest_attempt(effort, worst)
    if attempt is None:  # It has ended since.
        return
    took = f"{'took' if attempt.finished_at else 'has taken'} {duration(seconds)}"
    if others > 0:
        took += f", against {duration(usual)} for the others"
    if attempt.task.kind == Task.Kind.REDUCE:
        yield from _long_reduce(attempt, took)
    elif others > 0 or attempt.finished_at:
        advice = (
            "A compressed file cannot be split. Store it as several smaller ones."
            if is_compressed(attempt.task.label)
            else "A smaller `--split-size` or `--partition-max` shares such work between slots."
        )
        yield Finding(f"One map task {took}: {attempt.task.label}, on {attempt.node}.", advice)


def _long_reduce(attempt: Attempt, took: str) -> Iterator[Finding]:
    outcome = attempt.outcome
    if outcome is None:
        return
    hot = outcome.hot_key
    if hot and hot.values > 1 and hot.values >= 0.5 * outcome.records_in:
        yield Finding(
            f"The hot key {hot.key} has {counted(hot.values, 'value')}. Its reduce task {took}.",
            "One key cannot be shared between tasks. Use an `agg` reducer or a `combiner`, so "
            "that the map tasks do most of its work, or make the key finer.",
        )
    else:
        yield Finding(
            f"One reduce task {took}.",
            "No key stands out in it, so more `--reducers` would share its work between slots.",
        )


def _slow_node(job: Job, effort: Effort) -> Iterator[Finding]:
    if job.summary.reused_bytes:  # A reused task takes no time, whatever its size.
        return
    by_node: dict[str, list[Share]] = {}
    for share in _first_stage(effort):
        if not share.remote:
            by_node.setdefault(share.node, []).append(share)
    seasoned = [node for node, shares in by_node.items() if sum(s.count for s in shares) > 1]
    if not seasoned or len(by_node) < 2:
        return
    node = min(seasoned, key=lambda node: _speed(by_node[node]))
    own = by_node.pop(node)
    rest = [share for shares in by_node.values() for share in shares]
    busy = seconds_of(own) / (max(share.last_slot for share in own) + 1)
    if _speed(rest) >= 2 * _speed(own) and busy >= _GOOD_PART * job.duration.total_seconds():
        yield Finding(
            f"The node {node} is slow: each slot maps {size(_speed(own))}/s, against "
            f"{size(_speed(rest))}/s on the others.",
            "Look at its load and disk under Nodes, or leave it out with `--nodes`.",
        )


def _remote_reads(effort: Effort) -> Iterator[Finding]:
    shares = _first_stage(effort)
    remote = [share for share in shares if share.remote]
    local = [share for share in shares if not share.remote]
    if not remote or seconds_of(remote) < _GOOD_PART * seconds_of(shares):
        return
    fetched = sum(share.fetched for share in remote)
    part = percent(fetched / sum(share.size for share in shares))
    fact = f"{size(fetched)} of input ({part}) was read over the network"
    if not local:
        yield Finding(f"{fact}.", "Give slots to the hosts that hold the files.")
    elif _speed(local) >= 1.5 * _speed(remote):
        yield Finding(
            f"{fact}, at {size(_speed(remote))}/s a slot, against {size(_speed(local))}/s locally.",
            "Spread the files over more hosts, or give their holders more slots. "
            "`--locality strict` forbids remote reads.",
        )


def _repeats(effort: Effort) -> Iterator[Finding]:
    wasted = effort.in_state(Attempt.State.FAILED, Attempt.State.LOST)
    if wasted:
        count = sum(share.count for share in wasted)
        nodes = sorted({share.node for share in wasted})
        where = ", ".join(nodes) if len(nodes) <= 3 else counted(len(nodes), "node")
        yield Finding(
            f"{counted(count, 'attempt')} failed or went missing on {where}, which cost "
            f"{duration(seconds_of(wasted))} of slot time.",
            "Such work is done again, and counted once. The attempts below say what happened.",
        )


def _largest_phase(job: Job, effort: Effort) -> Iterator[Finding]:
    done = effort.in_state(Attempt.State.SUCCEEDED)
    phases = job.summary.phases
    spent = [seconds_of(s for s in done if s.stage == stage) for stage in range(len(phases))]
    if sum(spent) < _GOOD_PART * job.duration.total_seconds():
        yield Finding(
            f"Its tasks ran for only {duration(sum(spent))} in all.",
            "The rest was waiting, such as for a free slot or a node. The timeline shows when.",
        )
    else:
        name = phases[spent.index(max(spent))].name
        yield Finding(
            f"{percent(max(spent) / sum(spent))} of the slots' time went to {name}. "
            "No single key, task or node stands out."
        )


def _first_stage(effort: Effort) -> list[Share]:
    return [s for s in effort.in_state(Attempt.State.SUCCEEDED) if s.stage == 0 and s.size]


def _speed(shares: list[Share]) -> float:
    return sum(share.size for share in shares) / max(seconds_of(shares), 0.001)
