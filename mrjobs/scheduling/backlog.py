"""One stage's waiting tasks, arranged so that a free slot finds its next one in constant time.

Each task waits in the queue of every node that holds it. One that no holder can run is also
stray, if it may be read from afar, and otherwise blocked. Queue entries are dropped lazily.
"""

import heapq
from collections import OrderedDict, deque
from collections.abc import Mapping
from itertools import islice

from mrjobs.scheduling.state import NOBODY, Node, Stage, Task

_STRAY_LOOKAHEAD = 16


class Backlog:
    def __init__(self, stage: Stage, nodes: Mapping[str, Node], now: float) -> None:
        self.size = 0
        self.stray: OrderedDict[Task, None] = OrderedDict()
        self.blocked: dict[Task, None] = {}
        self._stage = stage
        self._nodes = nodes
        self._opened = now
        self._queues: dict[str, deque[Task]] = {}
        self._loads: dict[str, float] = {}
        self._moved_at: dict[str, float] = {}
        self._busiest: list[tuple[float, str]] = []  # A heap; its loads may be too high.
        self._grown: set[str] = set()

    def add(self, task: Task, *, urgent: bool) -> None:
        self.size += 1
        for name in task.holders:
            self._loads[name] = self._loads.get(name, 0.0) + task.plan.weight / len(task.holders)
        self._enqueue(task, urgent)
        self._route(task)

    def remove(self, task: Task) -> None:
        self.size -= 1
        for name in task.holders:
            self._loads[name] -= task.plan.weight / len(task.holders)
        self.stray.pop(task, None)
        self.blocked.pop(task, None)

    def reconsider(self, name: str) -> None:
        """Route afresh every task for which this node's change of state can matter."""
        self._grown.add(name)
        for task in (*self._queues.get(name, ()), *self.stray, *self.blocked):
            if task.state == "pending":
                if task.avoid or task.non_keepers:
                    self._enqueue(task, urgent=True)  # Nodes it shunned have dropped it.
                self._route(task)

    def next_local(self, name: str, now: float) -> Task | None:
        queue = self._queues.get(name)
        while queue:
            task = queue.popleft()
            if task.state == "pending" and name not in task.shun:
                self._moved_at[name] = now
                return task
        return None

    def next_stray(self, name: str) -> Task | None:
        return next((t for t in islice(self.stray, _STRAY_LOOKAHEAD) if name not in t.shun), None)

    def furthest_back(self) -> tuple[Node, Task] | None:
        """The holder with most left to do for each slot, and the last task in its queue."""
        heap = self._busiest
        while self._grown:
            name = self._grown.pop()
            heapq.heappush(heap, (-self.load(name), name))
        while heap:
            recorded, name = heap[0]
            node, task = self._nodes.get(name), self._last_of(name)
            if not (task and node and node.serves and self._stage.accepts(node)):
                heapq.heappop(heap)
            elif -recorded > self.load(name):
                heapq.heapreplace(heap, (-self.load(name), name))
            else:
                return node, task
        return None

    def load(self, name: str) -> float:
        """The weight waiting for each of a node's slots."""
        node = self._nodes.get(name)
        return self._loads.get(name, 0.0) / max(1, node.info.slots if node else 1)

    def stalled_for(self, name: str, now: float) -> float:
        return now - self._moved_at.get(name, self._opened)

    def may_move(self, task: Task) -> bool:
        """Whether a node that does not hold this task could run it now."""
        if not task.plan.pieces:
            return True
        if task.holders and self._stage.job.request.spec.locality == "strict":
            return False
        # Files are packed with others that have the same copies, so the first speaks for all.
        file = task.plan.pieces[0].file
        return any(name in self._nodes and self._nodes[name].serves for name in file.copies)

    def has_holder(self, task: Task, shun: frozenset[str]) -> bool:
        for name in task.holders:
            node = self._nodes.get(name)
            if node and name not in shun and self._stage.accepts(node):
                return True
        return False

    def _enqueue(self, task: Task, urgent: bool) -> None:
        for name in task.holders:
            queue = self._queues.get(name)
            if queue is None:
                queue = self._queues[name] = deque()
            (queue.appendleft if urgent else queue.append)(task)
            self._grown.add(name)

    def _last_of(self, name: str) -> Task | None:
        queue = self._queues.get(name)
        while queue and queue[-1].state != "pending":
            queue.pop()
        return queue[-1] if queue else None

    def _route(self, task: Task) -> None:
        self.blocked.pop(task, None)
        for shun in (task.avoid or task.non_keepers, NOBODY):
            task.shun = shun
            if self.has_holder(task, shun):
                self.stray.pop(task, None)
                return
            if self.may_move(task) and self._has_taker(shun):
                self.stray[task] = None
                return
        self.stray.pop(task, None)
        self.blocked[task] = None

    def _has_taker(self, shun: frozenset[str]) -> bool:
        return any(
            name not in shun and not node.info.local_only and self._stage.accepts(node)
            for name, node in self._nodes.items()
        )
