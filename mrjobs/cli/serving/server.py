"""The life of `mrjobs up`: start in order, report, supervise, stop."""

import os
import signal
import sys
import time
from contextlib import suppress
from typing import IO

from mrjobs.cli.serving import bootstrap, network
from mrjobs.cli.serving.stack import OwnNode, Stack
from mrjobs.cli.serving.supervisor import Supervisor
from mrjobs.errors import MrjobsError
from mrjobs.home import home_folder, try_lock

START_SECONDS = 180
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Stop(BaseException):
    """Raised by a signal, to end whatever `up` is waiting for."""


def run(bind: str, port: int, advertise: str | None, node: OwnNode) -> None:
    with _own_the_home(), suppress(_Stop), Supervisor(_say) as supervisor:
        _stop_on_signals()
        stack = Stack(bind, port, advertise)
        try:
            _start(supervisor, stack, node)
            _announce(stack, node)
            # Nothing needs Flower, so it does not compete for the processor during the start.
            supervisor.start(stack.service("flower"))
            while True:
                supervisor.revive()
                time.sleep(0.1)
        finally:
            # In this order the node can say goodbye, and nobody complains of a lost broker.
            supervisor.stop("node", "flower", "beat")
            supervisor.stop("coordinator", "web")


def _own_the_home() -> IO[str]:
    deadline = time.monotonic() + network.RELEASE_SECONDS
    while not (lock := try_lock("up")):
        if time.monotonic() > deadline:
            raise MrjobsError(
                f"`mrjobs up` is already running in {home_folder()}. Stop it, or set MRJOBS_HOME "
                "to another folder to run a second cluster"
            )
        time.sleep(0.05)
    return lock


def _stop_on_signals() -> None:
    def stop(*_: object) -> None:
        # Stopping takes seconds at most, so a second Ctrl-C has nothing to cut short.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise _Stop

    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Under nohup.
            signal.signal(number, stop)


def _start(supervisor: Supervisor, stack: Stack, node: OwnNode) -> None:
    began = time.time()
    if stack.broker:
        supervisor.start(stack.broker)
    else:
        bootstrap.check_broker(os.environ["REDIS_URL"])
    if stack.has_tls_front:
        supervisor.start(stack.service("broker-tls"))
    # It warms up meanwhile: its request to join waits at the web server's socket.
    supervisor.start(stack.node(node))
    bootstrap.prepare_database()
    bootstrap.admit_nodes(stack.join_token, "the server's own node")
    for name in ("web", "coordinator", "beat"):
        supervisor.start(stack.service(name))
    while missing := bootstrap.not_ready(node.name, began):
        supervisor.check()
        if time.time() > began + START_SECONDS:
            raise MrjobsError(f"could not start: still waiting for {missing}")
        time.sleep(0.05)
    bootstrap.admit_local_clients(stack.local_url)


def _announce(stack: Stack, node: OwnNode) -> None:
    url = stack.outward_url
    lines = [
        f"Sign in:    {bootstrap.sign_in_link(url)}  (works once)",
        f"Home:       {home_folder()}",
        f"Node:       {node.name}" + ("" if node.roots else ", with no files: add --root NAME=DIR"),
    ]
    if not network.is_loopback(stack.bind):
        lines.append(f"Add a host: mrjobs node --join {url} --token TOKEN")
        lines.append("            (`mrjobs nodes token` prints one)")
        if not stack.has_tls:
            _say("traffic is not encrypted: set MRJOBS_TLS_CERT, or trust the network")
    if stack.has_moved:
        _say("the port has changed: restart any joined nodes with the new address")
    bootstrap.close_database()
    print(*lines, f"mrjobs is up at {url}. Ctrl-C stops it.", sep="\n", flush=True)


def _say(text: str) -> None:
    # A closed terminal or a full disk is no reason to stop supervising.
    with suppress(OSError):
        print(f"mrjobs up: {text}", file=sys.stderr, flush=True)
