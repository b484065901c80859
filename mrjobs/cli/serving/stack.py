"""What `mrjobs up` runs: each part's command, environment and address."""

import os
import secrets
import signal
import socket
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mrjobs.cli.serving import embedded, network
from mrjobs.cli.serving.supervisor import Part
from mrjobs.errors import UsageError
from mrjobs.home import home_folder
from mrjobs.runner import tls
from mrjobs.site.addresses import Addresses
from mrjobs.storage.roots import parse_root

# -P keeps the working folder off the import path: it may have a tasks.py of its own.
PYTHON = (sys.executable, "-P", "-m")
SERVER_SECRETS = ("DATABASE_URL", "REDIS_URL")


@dataclass(frozen=True)
class OwnNode:
    name: str
    roots: Sequence[str]
    options: Sequence[str]

    @classmethod
    def checked(cls, name: str | None, roots: Sequence[str], options: Sequence[str]) -> Self:
        """Refuses a wrong root before anything has been started."""
        name = name or socket.gethostname()
        roots = [*filter(None, os.environ.get("MRJOBS_ROOTS", "").splitlines()), *roots]
        for root in roots:
            parse_root(root, name)
        return cls(name, roots, options)


class Stack:
    """Claims the ports, and records them where the settings of every process will find them.

    The sockets stay open in the supervisor, so callers queue while a part starts or restarts.
    """

    def __init__(self, bind: str, port: int, advertise: str | None) -> None:
        if advertise and advertise.count(":") == 1:
            raise UsageError("--advertise takes a host without a port", "advertise")
        self.has_tls = tls.server_context() is not None
        self.bind = bind
        self.host = advertise or self._own_name()
        self.join_token = f"mrn_{secrets.token_hex(24)}"
        self._addresses = Addresses(ports=Addresses.load().ports)
        self._listeners: dict[str, socket.socket] = {}
        last_port = self._addresses.ports.get("web")
        self.has_moved = self._claim("web", bind, port) != last_port and last_port is not None
        self._claim("flower", network.LOOPBACK)
        self.broker = None if os.environ.get("REDIS_URL") else self._arrange_broker()
        self._addresses.save()

    @property
    def local_url(self) -> str:
        """For this machine's own clients. Under TLS they need a name the certificate has."""
        return self._url(self.host if self.has_tls else network.from_here(self.bind))

    @property
    def outward_url(self) -> str:
        return self._url(self.host)

    @property
    def has_tls_front(self) -> bool:
        return "broker-tls" in self._listeners

    def service(self, name: str) -> Part:
        command = [*PYTHON, "mrjobs.cli.service", name]
        inherits = (self._listeners[name].fileno(),) if name in self._listeners else ()
        command += [f"--socket-fd={descriptor}" for descriptor in inherits]
        return Part(name, command, _environment(without=["MRJOBS_ROOTS"]), inherits)

    def node(self, node: OwnNode) -> Part:
        command = [*PYTHON, "mrjobs.cli.node", f"--join={self.local_url}", f"--name={node.name}"]
        command += [f"--bind={self.bind}", f"--advertise={network.in_url(self.host)}"]
        command += [f"--port={_chosen_port('MRJOBS_FILE_PORT')}"]
        # A root's URL may hold a token, and any user can read a process's arguments.
        private = {"MRJOBS_JOIN_TOKEN": self.join_token, "MRJOBS_ROOTS": "\n".join(node.roots)}
        return Part(
            "node",
            [*command, *node.options],
            _environment(without=SERVER_SECRETS) | private,
            umask=-1,  # Unchanged: the output folders it writes are for people to read.
            stop_signal=signal.SIGQUIT,
            may_finish=True,
        )

    def _own_name(self) -> str:
        if not network.is_wildcard(self.bind):
            return self.bind
        return socket.gethostname() if self.has_tls else network.outward_address()

    def _url(self, host: str) -> str:
        scheme = "https" if self.has_tls else "http"
        return f"{scheme}://{network.in_url(host)}:{self._addresses.ports['web']}"

    def _claim(self, name: str, host: str, port: int = 0) -> int:
        last = self._addresses.ports.get(name)
        listener = network.listen(host, port) if port else network.listen_anywhere(host, last)
        self._listeners[name] = listener
        self._addresses.ports[name] = claimed = network.port_of(listener)
        return claimed

    def _arrange_broker(self) -> Part:
        chosen = _chosen_port("MRJOBS_BROKER_PORT")
        if self.has_tls:
            front = self._claim("broker-tls", self.bind, chosen)
            self._addresses.node_broker_url = embedded.broker_url(self.host, front, "rediss")
        bind, chosen = (network.LOOPBACK, 0) if self.has_tls else (self.bind, chosen)
        port = self._claim("broker", bind, chosen)
        self._addresses.broker_url = embedded.broker_url(bind, port)
        self._listeners.pop("broker").close()  # Valkey opens its own.
        return embedded.broker_part(bind, port)


def _chosen_port(variable: str) -> int:
    text = os.environ.get(variable) or "0"
    if not text.isdecimal() or int(text) > 65535:
        raise UsageError(f"{variable} must be a port number, not {text!r}")
    return int(text)


def _environment(*, without: Sequence[str]) -> dict[str, str]:
    # Celery lets CELERY_BROKER_URL and the like, set for some other project, override ours.
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in without and not name.startswith(("CELERY_", "FLOWER_"))
    }
    return kept | {"MRJOBS_HOME": str(home_folder())}
