"""Running sums over the attempts that count in one stage."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mrjobs.protocol.work import HotKey

if TYPE_CHECKING:
    from mrjobs.scheduling.state import Attempt


@dataclass(slots=True)
class Totals:
    weight: int = 0
    local_bytes: int = 0
    remote_bytes: int = 0
    reused_bytes: int = 0
    records_in: int = 0
    records_out: int = 0
    output_bytes: int = 0
    output_on: dict[str, int] = field(default_factory=dict)
    skipped_records: int = 0
    counters: dict[str, int | float] = field(default_factory=dict)
    hot_key: HotKey | None = None
    # Over the attempts that really ran, to judge how long the others will take.
    timed_weight: int = 0
    seconds: float = 0.0

    @property
    def seconds_per_weight(self) -> float:
        return self.seconds / self.timed_weight if self.timed_weight else 0.0

    def add(self, attempt: "Attempt", sign: int = 1) -> None:
        """Count a successful attempt or, with a sign of -1, take it out again."""
        outcome, plan = attempt.outcome, attempt.task.plan
        assert outcome is not None
        self.weight += sign * plan.weight
        self.local_bytes += sign * attempt.local_bytes
        self.remote_bytes += sign * attempt.remote_bytes
        self.records_in += sign * outcome.records_in
        self.records_out += sign * outcome.records_out
        self.output_bytes += sign * outcome.output_bytes
        on_node = self.output_on.get(attempt.node, 0)
        self.output_on[attempt.node] = on_node + sign * outcome.output_bytes
        self.skipped_records += sign * len(outcome.bad_records)
        for name, value in outcome.counters.items():
            self.counters[name] = self.counters.get(name, 0) + sign * value
        if outcome.reused:
            self.reused_bytes += sign * plan.size
        elif sign > 0:
            self.timed_weight += plan.weight
            self.seconds += (attempt.finished or attempt.started) - attempt.started
        hot = outcome.hot_key
        if hot and (self.hot_key is None or hot.values > self.hot_key.values):
            self.hot_key = hot
