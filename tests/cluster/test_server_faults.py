"""A part of the server breaks in the middle of a job, which ends as if nothing had happened."""

import json
import threading
import uuid
from collections import Counter
from contextlib import contextmanager

import psycopg
import pytest
import redis

from tests.cluster.held import attempts, holders
from tests.support.waiting import wait_until


def kill_and_await_restart(cluster, name):
    old = cluster.part(name)
    old.kill()
    wait_until(lambda: cluster.part(name) != old, f"a new {name}")


@pytest.mark.parametrize(
    ("part", "hold"),
    [("coordinator", "one map"), ("coordinator", "reduce"), ("beat", "one map"), ("web", "reduce")],
)
def test_a_part_is_killed(fragile, count, part, hold):
    count.replicate()
    job = count.submit(hold)
    holders(job)
    tasks = [task["id"] for task in job.tasks()]
    fragile.part(part).kill()
    count.finishes_right()
    assert [task["id"] for task in job.tasks()][: len(tasks)] == tasks
    wait_until(lambda: fragile.http.get("/healthz").is_success, "health")


def test_all_of_up_is_killed(fragile, count):
    count.replicate()
    job = count.submit("one map")
    holders(job)
    count.wait_for_the_other_maps()
    finished = {attempt["id"] for attempt in attempts(job, state="succeeded")}
    joined = {name: fragile.nodes[name].pid for name in "bc"}

    fragile.kill()
    wait_until(lambda: not fragile.family(), "every process of `up` to end")
    count.gate.open()  # The last map task ends with nobody to report to.
    fragile.start()

    count.finishes_right()
    assert finished <= {attempt["id"] for attempt in job.attempts()}
    assert {name: fragile.nodes[name].pid for name in "bc" if fragile.nodes[name].running} == joined


def test_the_broker_restarts_empty(fragile, count):
    count.replicate()
    job = count.submit("every map")
    holders(job, 4)

    # The reports of those four go into the broker, and are lost with it.
    coordinator = fragile.part("coordinator")
    coordinator.suspend()
    try:
        count.gate.open()
        with redis.Redis.from_url(fragile.broker_url) as broker:
            waiting = lambda: b"".join(broker.lrange("coordinator", 0, -1))  # noqa: E731
            wait_until(lambda: b"mrjobs.report" in waiting(), "a report in the queue")
        if fragile.outside_broker:
            fragile.outside_broker.restart()
        else:
            kill_and_await_restart(fragile, "broker")
    finally:
        coordinator.resume()
    count.finishes_right()


@pytest.mark.parametrize("fragile_cluster", ["postgres"], indirect=True)
def test_the_database_drops_every_connection(fragile, count):
    count.replicate()
    holders(count.submit("every map"), 4)
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with psycopg.connect(fragile.env["DATABASE_URL"]) as database:
        assert database.execute(f"SELECT pg_terminate_backend(pid, 10000) {others}").rowcount >= 3
    count.finishes_right()


@contextmanager
def every_message_twice(url):
    """Watches the broker, and queues a copy of each message that someone else queues."""
    repeated = Counter()
    broker = redis.Redis.from_url(url)
    last_word = uuid.uuid4().hex

    def repeat(monitor):
        for entry in monitor.listen():
            verb, queue, payload = [*entry["command"].split(" ", 2), "", ""][:3]
            if queue == last_word:
                return
            if verb == "LPUSH" and (queue == "coordinator" or queue.startswith("node.")):
                message = json.loads(payload)
                if not message["properties"]["delivery_tag"].startswith("copy"):
                    message["properties"]["delivery_tag"] = f"copy-{uuid.uuid4()}"
                    broker.lpush(queue, json.dumps(message))
                    repeated[message["headers"]["task"]] += 1

    with broker, broker.monitor() as monitor:
        thread = threading.Thread(target=repeat, args=[monitor], daemon=True)
        thread.start()
        try:
            yield repeated
        finally:
            broker.echo(last_word)
            thread.join(60)


def test_every_message_arrives_twice(fragile, count):
    count.replicate()
    with every_message_twice(fragile.broker_url) as repeated:
        holders(count.submit("one map"))
        count.finishes_right()
    tasks = len(count.job.tasks())
    assert min(repeated["mrjobs.launch"], repeated["mrjobs.report"]) >= tasks
    assert {"mrjobs.wake", "mrjobs.ask", "mrjobs.answer", "mrjobs.heartbeat"} <= set(repeated)
    assert len(attempts(count.job, state="succeeded")) == tasks
