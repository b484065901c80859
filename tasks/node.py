"""A node's Celery worker. Its tasks only hand messages to the agent, so one thread is enough."""

import time
from collections.abc import Callable

from celery.worker.consumer import Consumer

from mrjobs.broker import Payload, app, node_queue, task_name
from mrjobs.node.agent import Agent
from mrjobs.protocol.messages import Ask, Dismiss, Launch, Tidy

EVENT_SECONDS = 0.5


class _Consumer(Consumer):  # type: ignore[misc]
    """Sends Flower's events in batches, and not in the moment when a task is trying to start."""

    _flush_at = 0.0

    def on_send_event_buffered(self) -> None:
        if time.monotonic() >= self._flush_at:
            self._flush_at = time.monotonic() + EVENT_SECONDS
            self.hub.call_later(EVENT_SECONDS, self._flush_events)


def consume(agent: Agent, name: str, on_listening: Callable[[], None]) -> None:
    """Runs until the process ends. It installs no signal handler, so any thread may call it."""

    def hand_over(payload: Payload) -> None:
        agent.receive(payload)

    # Flower lists attempts. Events for the rest would cost more than the messages themselves.
    for kind in (Launch, Ask, Tidy, Dismiss):
        app.task(hand_over, name=task_name(kind), send_events=kind is Launch, shared=False)
    worker = app.WorkController(
        hostname=f"{name}@mrjobs",
        queues=[node_queue(name)],
        consumer_cls=_Consumer,
        pool_cls="solo",
        concurrency=1,
        without_mingle=True,
        without_gossip=True,
        ready_callback=lambda _: on_listening(),
    )
    worker.start()
