"""Listening sockets, free ports, and the names by which a host is reached."""

import errno
import ipaddress
import random
import socket
import time

import psutil

from mrjobs.errors import UsageError

LOOPBACK = "127.0.0.1"
# Below the range from which systems number outgoing connections, so that a remembered port is
# still free after a restart.
FREE_PORTS = range(20_000, 32_000)
RELEASE_SECONDS = 1.0


class PortTaken(UsageError):
    pass


def is_wildcard(host: str) -> bool:
    return host in ("0.0.0.0", "::")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def from_here(bind: str) -> str:
    """Where this machine finds a server that listens on `bind`."""
    return LOOPBACK if is_wildcard(bind) else bind


def outward_address() -> str:
    """This host's first address that other hosts might reach."""
    states = psutil.net_if_stats()
    for interface, addresses in psutil.net_if_addrs().items():
        for entry in addresses:
            usable = entry.family == socket.AF_INET and not is_loopback(entry.address)
            if usable and interface in states and states[interface].isup:
                return entry.address
    return LOOPBACK


def listen(host: str, port: int, *, patience: float = RELEASE_SECONDS) -> socket.socket:
    """Listen on exactly this port, giving a server that was just killed time to let go of it."""
    deadline = time.monotonic() + patience
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    while True:
        try:
            return socket.create_server(
                (host, port), family=family, backlog=1024, dualstack_ipv6=host == "::"
            )
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise UsageError(
                    f"cannot listen on {in_url(host)}:{port}: {error.strerror}. "
                    "Check --bind and --port"
                ) from None
            if time.monotonic() >= deadline:
                raise PortTaken(
                    f"port {port} is in use: stop what listens there, or choose another"
                ) from None
            time.sleep(0.05)


def listen_anywhere(host: str, preferred: int | None) -> socket.socket:
    """Listen on the preferred port if it is free, otherwise on any."""
    if preferred:
        try:
            return listen(host, preferred)
        except PortTaken:
            pass
    for port in random.sample(FREE_PORTS, 100):
        try:
            return listen(host, port, patience=0)
        except PortTaken:
            continue
    return listen(host, 0)


def port_of(listener: socket.socket) -> int:
    return int(listener.getsockname()[1])
