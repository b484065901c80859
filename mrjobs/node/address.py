"""Opening the file server, and the address under which other hosts can reach it."""

import contextlib
import ipaddress
import socket
from urllib.parse import urlsplit

from mrjobs.errors import UsageError
from mrjobs.node.config import NodeConfig
from mrjobs.node.fileserver import FileServer
from mrjobs.runner.tls import server_context

EVERY_INTERFACE = ("0.0.0.0", "::", "")


def listen(config: NodeConfig, last_port: int) -> FileServer:
    tls = server_context()
    if last_port and not config.port:
        with contextlib.suppress(OSError):
            return FileServer(config.bind, last_port, tls)
    try:
        return FileServer(config.bind, config.port, tls)
    except OSError as error:
        place = f"{config.bind}, port {config.port}" if config.port else config.bind
        raise UsageError(f"cannot listen on {place}: {error.strerror}", "bind") from None


def advertised(config: NodeConfig, port: int) -> str:
    """Raises OSError while the server's name cannot be resolved."""
    host = config.advertise or config.bind
    if host in EVERY_INTERFACE:
        host = _facing(config.server, socket.AF_INET if host == "0.0.0.0" else socket.AF_UNSPEC)
    if host.count(":") > 1 and not host.startswith("["):
        host = f"[{host}]"
    try:
        has_port = urlsplit(f"//{host}").port is not None
    except ValueError:
        raise UsageError(f"--advertise takes HOST or HOST:PORT, not {host!r}") from None
    scheme = "https" if server_context() else "http"
    return f"{scheme}://{host}" if has_port else f"{scheme}://{host}:{port}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _facing(server: str, family: int) -> str:
    """Our address on the route to the server. Connecting a UDP socket sends nothing."""
    if is_loopback(server):
        return socket.gethostname()
    url = urlsplit(server)
    family, kind, _, _, target = socket.getaddrinfo(url.hostname, 9, family, socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(target)
        return str(probe.getsockname()[0])
