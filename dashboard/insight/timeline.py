"""Attempts as bars, by node and slot. Neighbours too small to tell apart become one bar."""

from dataclasses import dataclass, field
from html import escape
from operator import itemgetter
from typing import Any

from django.db.models import Count, F, Max, Min, QuerySet, Value
from django.db.models.fields import IntegerField
from django.db.models.functions import Cast, Coalesce
from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from dashboard.insight.effort import Effort
from dashboard.insight.history import Epoch, History, steady_step
from mrjobs import wording
from mrjobs.jobs.models import Attempt, Job

MAX_BARS = 600
MAX_LANES = 64
_STAGE_COLOURS = 4
_TICK_STEPS = [
    *(step * 10.0**power for power in range(-3, 1) for step in (1, 2, 5)),
    *(step * unit for unit in (1, 60) for step in (10, 15, 30, 60, 120, 300)),
    *(3600 * step for step in (12, 24, 48, 168, 720, 8760)),
]
_TROUBLE = (Attempt.State.FAILED, Attempt.State.LOST)
_UNUSED = (Attempt.State.CANCELLED, Attempt.State.DISCARDED)
_place_of = itemgetter("node", "lane", "column", "stage", "state")


@dataclass
class Lane:
    node: str
    slot: int
    bars: list[str] = field(default_factory=list)

    @property
    def html(self) -> SafeString:
        return mark_safe("".join(self.bars))


@dataclass(frozen=True)
class Timeline:
    lanes: list[Lane]
    ticks: list[tuple[float, str]]  # Percent from the left, and the label.
    by_slot: bool
    hidden_nodes: int
    merged: bool


def draw(job: Job, effort: Effort) -> Timeline:
    """The latest run of `job`: at most MAX_LANES lanes, of about MAX_BARS bars in all."""
    lanes, by_slot, hidden = _lanes(effort)
    start, span = effort.history.start.timestamp(), effort.history.seconds
    # A short job gets a bar an attempt, however close together they began.
    columns = 10**6 if effort.attempts <= MAX_BARS else MAX_BARS // len(lanes)
    nodes = [node for node, _ in lanes] if hidden else []
    rows = _neighbours(effort.history, steady_step(span / columns), by_slot, nodes)
    bars = _Bars(job, start, span)
    merged = False
    # Trouble is drawn last, so that no neighbour can cover it.
    for row in sorted(rows, key=lambda row: (row["state"] in _TROUBLE, row["left"])):
        if lane := lanes.get((row["node"], row["lane"])):
            lane.bars.append(bars.html(row))
            merged |= row["count"] > 1
    return Timeline(list(lanes.values()), _ticks(span), by_slot, hidden, merged)


def _neighbours(
    history: History, step: float, by_slot: bool, nodes: list[str]
) -> list[dict[str, Any]]:
    """A row for the like attempts that began in one lane and step. No `nodes` means all."""
    column = Cast((F("began") - history.start.timestamp()) / step, IntegerField())

    def query(attempts: QuerySet[Any]) -> list[dict[str, Any]]:
        drawn = attempts.filter(run=history.job.run, **({"node__in": nodes} if nodes else {}))
        rows = drawn.values(
            "node", "stage", "state", lane=F("slot") if by_slot else Value(0), column=column
        ).annotate(
            count=Count("*"),
            one=Min("id"),
            left=Epoch(Min("started_at")),
            right=Coalesce(Epoch(Max("finished_at")), Value(history.now.timestamp())),
        )
        return list(rows)

    return _joined(history.gather(("bars", step, by_slot, nodes), query))


def _joined(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A step may span several periods of the history, each of which gave a row for it."""
    joined: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in rows:
        first = joined.setdefault(_place_of(row), row)
        if first is not row:
            first["count"] += row["count"]
            first["right"] = max(first["right"], row["right"])
    return list(joined.values())


def _lanes(effort: Effort) -> tuple[dict[tuple[str, int], Lane], bool, int]:
    slots: dict[str, int] = {}
    for share in effort.shares:
        slots[share.node] = max(slots.get(share.node, 0), share.last_slot + 1)
    by_slot = sum(slots.values()) <= MAX_LANES
    shown = sorted(slots)[:MAX_LANES]
    keys = [(node, slot) for node in shown for slot in range(slots[node] if by_slot else 1)]
    return {key: Lane(*key) for key in keys}, by_slot, len(slots) - len(shown)


def _ticks(span: float) -> list[tuple[float, str]]:
    step = next((step for step in sorted(_TICK_STEPS) if span / step <= 6), span)
    moments = [step * index for index in range(1, int(0.95 * span / step) + 1)]
    return [(round(100 * moment / span, 2), wording.duration(moment)) for moment in moments]


class _Bars:
    """Writes the markup itself: a template takes ten times as long over a thousand bars."""

    def __init__(self, job: Job, start: float, span: float) -> None:
        self._start, self._span = start, span
        self._phases = [phase.name for phase in job.summary.phases]
        self._url = reverse("attempts", args=[job.id])

    def html(self, row: dict[str, Any]) -> str:
        stage, state, seconds = row["stage"], row["state"], row["right"] - row["left"]
        left = min(max(100 * (row["left"] - self._start) / self._span, 0), 100)
        width = min(100 * seconds / self._span, 100 - left)
        colour = f"stage-{stage % _STAGE_COLOURS}"
        look = "trouble" if state in _TROUBLE else "unused" if state in _UNUSED else colour
        phase = self._phases[stage] if stage < len(self._phases) else f"stage {stage + 1}"
        alone = row["count"] == 1
        what = state if alone else f"{row['count']:,} {state}"
        title = f"{phase}: {what}, {wording.duration(seconds)}"
        link = f"{row['one']}/" if alone else f"?node={row['node']}&state={state}"
        return (
            f'<a class="{look}{" live" if state == Attempt.State.RUNNING else ""}" tabindex="-1" '
            f'style="left:{left:.2f}%;width:{width:.2f}%" title="{escape(title)}" '
            f'href="{escape(self._url + link)}"></a>'
        )
