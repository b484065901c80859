"""A node's life: joining, a heartbeat every second, riding out outages, draining and leaving."""

import contextlib
import enum
import logging
import queue
import secrets
import signal
import sys
import threading
import time
from collections.abc import Callable

from msgspec.structs import replace

from mrjobs import collector
from mrjobs.broker import Courier
from mrjobs.errors import MrjobsError, Unreachable, UsageError
from mrjobs.home import private_folder, try_lock
from mrjobs.node import address, server
from mrjobs.node.agent import Agent
from mrjobs.node.config import Identity, NodeConfig
from mrjobs.node.site import Site
from mrjobs.protocol.messages import HEARTBEAT_SECONDS, Join, NodeInfo, Tidy, Welcome
from mrjobs.version import __version__

log = logging.getLogger(__name__)

FIRST_RUNNERS = 4
JOIN_PAUSES = (0.05, 5.0)  # The first, and the longest.
LOCK_SECONDS = 3
REJOIN_SECONDS = 15
UNANSWERED_DRAIN_SECONDS = 5
PROBE_SECONDS = 10
PROBES_UNHEARD = 6

Consume = Callable[[Agent, str, Callable[[], None]], None]
"""Feeds the named node's queue to its agent, for ever. Calls back once it is listening."""


class Ending(enum.Enum):
    LEAVE = enum.auto()
    RESTART = enum.auto()  # Only a fresh process can help, such as when the broker has moved.


class Daemon:
    """`run` belongs on the main thread, which then does nothing but keep the node's pulse."""

    def __init__(self, config: NodeConfig, consume: Consume) -> None:
        self._config = config
        self._consume = consume
        # Unlike an Event, this may be used from a signal handler.
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._ending: Ending | None = None
        self._draining_since: float | None = None
        self._listening = False
        self._delivered_at = time.monotonic()
        self._probes: list[float] = []

    def run(self) -> Ending:
        # Until it has joined there is nothing to finish, so a signal breaks off any wait.
        _on_stop_signals(lambda *_: sys.exit(0))
        config = self._config
        with contextlib.ExitStack() as held:
            self._lock_folder(held)
            identity = Identity.load(config.folder)
            files = held.enter_context(address.listen(config, identity.port))
            identity = replace(identity, port=files.port)
            identity.save(config.folder)
            site = Site(config)
            held.callback(site.pool.close)
            site.pool.warm(min(config.slots, FIRST_RUNNERS))
            request, welcome = self._join(site, identity)
            _on_stop_signals(self._on_signal)
            site.key = welcome.cluster_key
            files.start(site)
            self._serve(site, request, welcome)
        return self._ending or Ending.LEAVE

    def _lock_folder(self, held: contextlib.ExitStack) -> None:
        name, deadline = self._config.name, time.monotonic() + LOCK_SECONDS
        while not (lock := try_lock(f"node-{name}")):
            if time.monotonic() > deadline:  # One that was just killed is gone by now.
                raise UsageError(
                    f"a node named {name} is already running here; choose another --name"
                )
            time.sleep(0.1)
        held.enter_context(lock)
        private_folder(self._config.folder.parent)
        private_folder(self._config.folder)

    def _join(self, site: Site, identity: Identity) -> tuple[Join, Welcome]:
        config, pause, said = self._config, JOIN_PAUSES[0], False
        process = secrets.token_hex(16)
        while True:
            try:
                info = _describe(site, address.advertised(config, identity.port))
                request = Join(info, __version__, identity.identity, process)
                return request, server.join(config.server, config.token, request)
            except (Unreachable, OSError) as error:
                if not said and pause > 0.2:
                    log.warning("waiting for the server: %s", error)
                    said = True
            time.sleep(pause)
            pause = min(1.3 * pause, JOIN_PAUSES[1])

    def _serve(self, site: Site, request: Join, welcome: Welcome) -> None:
        _warn_of_limits(request.info, self._config)
        courier = Courier(welcome.broker_url, site.server)
        agent = Agent(site, request.info, welcome.incarnation, courier, self._on_dismissal)
        agent.tend()
        threading.Thread(target=self._listen, args=(agent,), name="queue", daemon=True).start()
        threading.Thread(target=self._tend, args=(agent,), name="tend", daemon=True).start()
        self._delivered_at = time.monotonic()
        while not self._ending:
            draining = self._draining_since is not None
            if self._listening and agent.beat(draining=draining):
                self._delivered_at = time.monotonic()
                if not draining:
                    self._probe(agent, courier)
            elif not draining and time.monotonic() - self._delivered_at > REJOIN_SECONDS:
                self._rejoin(agent, request, welcome)
            if self._is_drained_unanswered(agent):
                self._end(Ending.LEAVE, "drained; the coordinator does not answer")
            self._sleep(HEARTBEAT_SECONDS)
        agent.abandon_work()
        site.pool.close()
        if self._listening and self._ending is Ending.LEAVE:
            agent.beat(leaving=True)

    def _rejoin(self, agent: Agent, request: Join, before: Welcome) -> None:
        """The broker has been away for a while. The server knows whether it has moved."""
        try:
            welcome = server.join(self._config.server, self._config.token, request)
        except MrjobsError as error:
            log.warning("cannot reach the broker, nor join again: %s", error)
        else:
            agent.incarnation = welcome.incarnation
            if replace(welcome, incarnation=before.incarnation) != before:
                self._end(Ending.RESTART, "the cluster's broker or key has changed")
            elif not self._listening:
                log.warning("joined, but cannot reach the broker; is its port open to this host?")
        self._delivered_at = time.monotonic()

    def _probe(self, agent: Agent, courier: Courier) -> None:
        """In a long silence, write to ourselves: a dead connection looks just like no work."""
        now = time.monotonic()
        self._probes = [sent for sent in self._probes if sent > agent.heard_at]
        if now - max([agent.heard_at, *self._probes]) < PROBE_SECONDS:
            return
        if len(self._probes) >= PROBES_UNHEARD:
            self._end(Ending.RESTART, "messages no longer reach this node")
        elif courier.to_node(self._config.name, Tidy()):
            self._probes.append(now)

    def _is_drained_unanswered(self, agent: Agent) -> bool:
        if self._draining_since is None or not agent.is_idle():
            return False
        silence = time.monotonic() - max(self._draining_since, agent.heard_at)
        return silence > UNANSWERED_DRAIN_SECONDS or not self._listening

    def _listen(self, agent: Agent) -> None:
        try:
            self._consume(agent, self._config.name, self._on_listening)
        except Exception:
            log.exception("the queue's consumer failed")
        finally:
            time.sleep(HEARTBEAT_SECONDS)  # Or a lasting fault would restart us without pause.
            self._end(Ending.RESTART, "the queue's consumer stopped")

    def _tend(self, agent: Agent) -> None:
        while not self._ending:
            time.sleep(HEARTBEAT_SECONDS)
            try:
                agent.tend()
            except Exception:
                log.exception("housekeeping failed")

    def _on_listening(self) -> None:
        if not self._listening:
            log.info("node %s is ready", self._config.name)
            collector.settle()
        self._listening = True
        self._wake.put(None)

    def _on_dismissal(self, reason: str) -> None:
        self._end(Ending.LEAVE, reason)

    def _on_signal(self, number: int, _: object) -> None:
        if self._draining_since is None and number != signal.SIGQUIT:
            self._draining_since = time.monotonic()
        else:
            self._ending = Ending.LEAVE
        self._wake.put(None)

    def _end(self, ending: Ending, reason: str) -> None:
        if self._ending is None:
            self._ending = Ending.LEAVE if self._draining_since else ending
            log.info("%s: %s", "leaving" if self._ending is Ending.LEAVE else "restarting", reason)
        self._wake.put(None)

    def _sleep(self, seconds: float) -> None:
        with contextlib.suppress(queue.Empty):
            self._wake.get(timeout=seconds)


def _on_stop_signals(handler: Callable[[int, object], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, handler)


def _describe(site: Site, advertised: str) -> NodeInfo:
    config = site.config
    return NodeInfo(
        name=config.name,
        slots=config.slots,
        address=advertised,
        roots=tuple(root.info for root in config.roots),
        aliases=config.aliases,
        local_only=config.local_only,
        confined=site.confined,
    )


def _warn_of_limits(info: NodeInfo, config: NodeConfig) -> None:
    if info.slots and not info.confined:
        log.warning(
            "this system cannot confine scripts (that takes Linux 6.12 with Landlock), "
            "so this node runs only administrators' scripts and the built-ins"
        )
    if address.is_loopback(info.address) and not address.is_loopback(config.server):
        log.warning(
            "other hosts cannot reach this node's files at %s; start it with --bind", info.address
        )
