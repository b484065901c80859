"""The Celery app, its queues, and sending typed messages through them.

The broker is only a courier: whatever is sent here may be lost or delivered twice. Senders name
tasks by string, so that a node never imports the coordinator.
"""

import logging
import time
from contextlib import suppress
from typing import Any, Protocol

import msgspec
import redis
from celery import Celery, uuid
from kombu import serialization
from kombu.exceptions import OperationalError

from mrjobs.errors import Unreachable
from mrjobs.limits import KB
from mrjobs.protocol.messages import (
    Answer,
    Heartbeat,
    Launch,
    Message,
    Sampled,
    ToCoordinator,
    ToNode,
)

log = logging.getLogger(__name__)

COORDINATOR_QUEUE = "coordinator"
WAKE_TASK = "mrjobs.wake"
ADVANCE_TASK = "mrjobs.advance_jobs"
INLINE_BYTES = 32 * KB
REPLY_SECONDS = 120
UNREAD_SECONDS = 30.0
# A lost message is repaired by the next heartbeat or tick; a blocked sender is not.
_ONE_RETRY = {"max_retries": 1, "interval_start": 0}

Payload = bytes | str
"""An encoded message, or the name of the parcel that holds it."""

serialization.register(  # type: ignore[no-untyped-call]
    "mrjobs", msgspec.msgpack.encode, msgspec.msgpack.decode, "application/x-mrjobs", "binary"
)

app = Celery("mrjobs", fixups=[])
app.set_default()  # The current app is otherwise a matter of each thread.
app.conf.update(
    task_serializer="mrjobs",
    accept_content=["mrjobs", "json"],
    task_ignore_result=True,
    task_default_queue=COORDINATOR_QUEUE,
    task_publish_retry_policy=_ONE_RETRY,
    broker_transport_options={
        "socket_timeout": 5,
        "socket_connect_timeout": 5,
        # What is lost is sent again, so the broker need not track what each worker has taken.
        "ack_emulation": False,
    },
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    worker_send_task_events=True,
    worker_prefetch_multiplier=64,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)

_to_node: msgspec.msgpack.Decoder[ToNode] = msgspec.msgpack.Decoder(ToNode)
_to_coordinator: msgspec.msgpack.Decoder[ToCoordinator] = msgspec.msgpack.Decoder(ToCoordinator)


def node_queue(name: str) -> str:
    return f"node.{name}"


def task_name(kind: type[Message]) -> str:
    """`Launch` travels as the Celery task `mrjobs.launch`, and so on."""
    return f"mrjobs.{kind.__name__.lower()}"


def reply_list(question_id: str) -> str:
    return f"reply.{question_id}"


class Parcels(Protocol):
    """Where messages too large for the broker wait: on the server's disk."""

    def put(self, content: bytes) -> str: ...

    def get(self, name: str) -> bytes: ...


class Courier:
    """Sends and opens messages. Safe to share between threads."""

    def __init__(self, url: str, parcels: Parcels) -> None:
        app.conf.broker_url = url
        own_url = url.replace("redis+socket:", "unix:", 1)  # Celery spells this scheme otherwise.
        self.redis = redis.Redis.from_url(own_url, socket_timeout=10, socket_connect_timeout=5)
        self._parcels = parcels
        self._oldest: object = None
        self._looked_at = time.monotonic()

    def to_node(self, node: str, message: ToNode) -> bool:
        # Flower then lists a launch under its attempt's id.
        task_id = message.work.attempt if isinstance(message, Launch) else None
        return self._send(message, node_queue(node), task_id)

    def to_coordinator(self, message: ToCoordinator) -> bool:
        if isinstance(message, Heartbeat):
            self._empty_unread_queue()
        return self._send(message, COORDINATOR_QUEUE)

    def wake(self, job: str) -> bool:
        """Have the coordinator look at a job now, not at the next tick."""
        return self._publish(WAKE_TASK, job, COORDINATOR_QUEUE, job)

    def to_web(self, answer: Answer) -> None:
        """Answer a question that the web server is waiting on."""
        key = reply_list(answer.id)
        with self.redis.pipeline() as batch:
            batch.rpush(key, msgspec.msgpack.encode(self._pack(answer)))
            batch.expire(key, REPLY_SECONDS)
            batch.execute()

    def open_on_node(self, payload: Payload) -> ToNode:
        return _to_node.decode(self._unpack(payload))

    def open_on_server(self, payload: Payload) -> ToCoordinator:
        return _to_coordinator.decode(self._unpack(payload))

    def _empty_unread_queue(self) -> None:
        """While no coordinator runs, heartbeats and ticks would fill the broker's memory.

        Whatever else goes with them is repaired as after a restart of the broker.
        """
        if time.monotonic() - self._looked_at < UNREAD_SECONDS:
            return
        self._looked_at = time.monotonic()
        with suppress(redis.RedisError, OSError):
            # Every message has an id of its own, so an equal one has not moved since the last look.
            before, self._oldest = self._oldest, self.redis.lindex(COORDINATOR_QUEUE, -1)
            if before is not None and before == self._oldest:
                self.redis.delete(COORDINATOR_QUEUE)

    def _pack(self, message: Message) -> Payload:
        content = msgspec.msgpack.encode(message)
        if isinstance(message, Heartbeat):
            return content  # A node's lease must not hang on the web server.
        holds_data = isinstance(message, Answer) and isinstance(message.reply, Sampled)
        return self._parcels.put(content) if holds_data or len(content) > INLINE_BYTES else content

    def _unpack(self, payload: Payload) -> bytes:
        return self._parcels.get(payload) if isinstance(payload, str) else payload

    def _send(self, message: Message, queue: str, task_id: str | None = None) -> bool:
        try:
            payload = self._pack(message)
        except (Unreachable, OSError) as error:
            log.warning("could not store a large message: %s", error)
            return False
        return self._publish(task_name(type(message)), payload, queue, "", task_id)

    def _publish(
        self, name: str, argument: Any, queue: str, shown: str, task_id: str | None = None
    ) -> bool:
        """Version 2 of Celery's protocol. `send_task` spends a third of its time on options."""
        # Flower shows `argsrepr`, and must not show what users submit.
        headers = {"lang": "py", "task": name, "id": task_id or uuid(), "argsrepr": f"({shown})"}
        try:
            with app.producer_pool.acquire(block=True) as producer:
                producer.publish(
                    ((argument,), {}, None), exchange="", routing_key=queue, headers=headers,
                    serializer="mrjobs", retry=True, retry_policy=_ONE_RETRY,
                )  # fmt: skip
        except (OperationalError, redis.RedisError, OSError) as error:
            log.warning("could not send %s to %s: %s", name, queue, error)
            return False
        return True
