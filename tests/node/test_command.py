"""`mrjobs node` as a process, on a real broker, with the test as its coordinator."""

import base64
import json
import signal
import sys

import msgspec
import psutil
import pytest
import redis
from celery import Celery
from click.testing import CliRunner

from mrjobs.broker import COORDINATOR_QUEUE, node_queue, task_name
from mrjobs.cli.node import node
from mrjobs.errors import UsageError
from mrjobs.protocol.messages import Dismiss, Heartbeat, Launch, Report, ToCoordinator
from tests.node.rig import TOKEN, StandInServer
from tests.runner.works import program, work
from tests.support.processes import Background, clean_environment
from tests.support.servers import embedded_broker
from tests.support.waiting import wait_until

WAIT_AS_IT_LOADS = """
    import os, subprocess, time
    from mrjobs import job
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    while not os.path.exists(job.args["gate"]):
        time.sleep(0.01)
    def map_line(line, emit): pass
    reducer = None
"""


class Stage:
    def __init__(self, folder, server, broker, gate):
        self.server, self.broker, self.gate = server, broker, gate
        server.broker_url = broker.url
        self.environment = clean_environment(folder / "home")
        options = ["--join", server.url, "--token", TOKEN, "--name", "n", "--slots", "1"]
        command = [sys.executable, "-P", "-m", "mrjobs.cli.node", *options]
        self.node = Background(
            [*command, "--allow", gate.path.parent], self.environment, folder / "log"
        )

    def send(self, message):
        with Celery(broker=self.server.broker_url, set_as_current=False) as sender:
            arguments = (msgspec.msgpack.encode(message),)
            name = task_name(type(message))
            sender.send_task(name, arguments, queue=node_queue("n"), serializer="mrjobs")

    def expect(self, kind, wanted=lambda _: True):
        def found():
            with redis.Redis.from_url(self.server.broker_url) as queue:
                while envelope := queue.rpop(COORDINATOR_QUEUE):
                    body = base64.b64decode(json.loads(envelope)["body"])
                    payload = msgspec.msgpack.decode(body)[0][0]
                    message = msgspec.msgpack.decode(payload, type=ToCoordinator)
                    if isinstance(message, kind) and wanted(message):
                        return message
            return None

        return self.node.wait_for(found, f"a {kind.__name__}")

    def hold_a_task(self):
        task = work(program(WAIT_AS_IT_LOADS, {"gate": str(self.gate.path)}))
        self.send(Launch(task, self.expect(Heartbeat).incarnation))
        self.node.wait_for(lambda: "sleep" in map(name_of, self.node.family()), "its script")
        return task


def name_of(process):
    try:
        return process.name()
    except psutil.Error:
        return ""


@pytest.fixture
def stage(tmp_path, gate):
    with StandInServer(tmp_path) as server, embedded_broker(tmp_path / "broker") as broker:
        made = Stage(tmp_path, server, broker, gate)
        try:
            yield made
        finally:
            made.node.end(signal.SIGQUIT)


def test_it_joins_rides_out_a_broker_restart_and_drains(stage):
    stage.server.answers = [(503, b"starting")] * 2
    events = redis.Redis.from_url(stage.broker.url).pubsub()
    events.psubscribe("*celeryev/task.*")
    stage.node.launch()
    task = stage.hold_a_task()
    with events:
        wait_until(lambda: events.get_message(ignore_subscribe_messages=True), "Flower's event")
    assert TOKEN not in " ".join(psutil.Process(stage.node.pid).cmdline())
    assert not any("polars" in area.path for area in psutil.Process(stage.node.pid).memory_maps())

    stage.broker.restart()
    stage.node.signal(signal.SIGTERM)
    heartbeat = stage.expect(Heartbeat, lambda beat: beat.draining)
    assert [each.attempt for each in heartbeat.running] == [task.attempt]
    stage.gate.open()
    assert stage.expect(Report).outcome.failure is None
    stage.send(Dismiss(heartbeat.incarnation, "drained"))
    stage.expect(Heartbeat, lambda beat: beat.leaving)
    assert stage.node.wait() == 0
    password = redis.connection.parse_url(stage.broker.url)["password"]
    assert TOKEN not in stage.node.log()
    assert password not in stage.node.log()


def test_killed_outright_it_leaves_no_process_and_comes_back_as_itself(stage):
    stage.node.launch()
    stage.hold_a_task()
    stage.node.kill()
    wait_until(lambda: not stage.node.family(), "its runners and their children to end")

    stage.node.launch()
    stage.expect(Heartbeat, lambda beat: beat.incarnation == 2)
    before, after = stage.server.joins
    assert (before.identity, before.info) == (after.identity, after.info)
    assert before.process != after.process


def test_it_follows_a_broker_that_moved_and_drains_with_no_coordinator(stage, tmp_path):
    impatient = (
        "from mrjobs.node import daemon; from mrjobs.cli.node import node; "
        "daemon.REJOIN_SECONDS = daemon.UNANSWERED_DRAIN_SECONDS = 0.5; node()"
    )
    stage.node.command[2:4] = ["-c", impatient]
    stage.node.command += ["--slots", "0"]
    stage.node.launch()
    stage.expect(Heartbeat)
    with embedded_broker(tmp_path / "moved") as moved:
        stage.server.broker_url = moved.url
        stage.broker.kill()
        stage.expect(Heartbeat)
        stage.node.signal(signal.SIGTERM)
        assert stage.node.wait() == 0
    assert "the coordinator does not answer" in stage.node.log()


def test_it_can_be_stopped_while_it_waits_for_the_server(stage):
    stage.server.answers = [(503, b"starting")] * 10_000
    stage.node.launch()
    stage.node.wait_for_line("waiting for the server")
    stage.node.signal(signal.SIGTERM)
    assert stage.node.wait() == 0


def test_a_refusal_gives_the_servers_reason(stage):
    stage.server.answers = [(409, b"a node named n is already in the cluster")]
    stage.node.launch()
    assert stage.node.wait() == 2
    assert "refused this node: a node named n is already" in stage.node.log()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--join host:8000", "web address"),
        ("--token=", "join token"),
        ("--name ../up", "node name"),
        ("--memory lots", "not a size"),
        ("--root data=/no/such/folder", "not a folder"),
        ("--allow /no/such/folder", "no such file"),
        ("--allow tcp:70000", "a port is a number"),
        ("--env MRJOBS_JOIN_TOKEN", "secrets"),
        ("--env NEVER_SET_ANYWHERE", "NEVER_SET_ANYWHERE is not"),
    ],
)
def test_a_wrong_call_is_named(options, words, server):
    arguments = ["--join", server.url, "--token", "wrong", "--name", "n", *options.split()]
    with pytest.raises(UsageError, match=words):
        CliRunner().invoke(node, arguments, catch_exceptions=False)
