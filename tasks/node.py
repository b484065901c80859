"""A node's Celery worker. Its tasks only hand messages to the agent, so one thread is enough."""

from collections.abc import Callable

from mrjobs.broker import Payload, app, node_queue, task_name
from mrjobs.node.agent import Agent
from mrjobs.protocol.messages import Ask, Dismiss, Launch, Tidy


def consume(agent: Agent, name: str, on_listening: Callable[[], None]) -> None:
    """Runs until the process ends. It installs no signal handler, so any thread may call it."""

    def hand_over(payload: Payload) -> None:
        agent.receive(payload)

    for kind in (Launch, Ask, Tidy, Dismiss):
        app.task(hand_over, name=task_name(kind), send_events=kind is not Tidy, shared=False)
    # What is lost is sent again, so the broker need not track what each node has taken.
    app.conf.broker_transport_options = {
        **app.conf.broker_transport_options,
        "ack_emulation": False,
    }
    worker = app.WorkController(
        hostname=f"{name}@mrjobs",
        queues=[node_queue(name)],
        pool_cls="solo",
        concurrency=1,
        without_mingle=True,
        without_gossip=True,
        ready_callback=lambda _: on_listening(),
    )
    worker.start()
