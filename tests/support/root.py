"""Hosts with a network or a disk of their own, made from Linux namespaces. They need root."""

import ctypes
import os
import secrets
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.processes import output_of, run

_CLONE_NEWNET = 0x40000000


def require_namespaces() -> None:
    tools = all(map(shutil.which, ("ip", "unshare", "mount")))
    if not tools or run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("needs root on Linux, with iproute2")


def with_empty_disks(folders: Sequence[Path], size: str = "1m") -> list[str]:
    """The start of a command that sees, in place of each folder, an empty disk of this size."""
    require_namespaces()
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    mounts = [f"mount -t tmpfs -o size={size} none {shlex.quote(str(f))}" for f in folders]
    return ["unshare", "--mount", "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "sh"]


class Network:
    """A private network: a bridge in a namespace of its own, and hosts plugged into it."""

    HUB_ADDRESS = "10.77.0.1"

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._prefix = f"mrjobs-{secrets.token_hex(4)}"
        self._hosts = 0
        self.hub = self._namespace("hub")
        _ip(self.hub, "link add bridge0 type bridge")
        _ip(self.hub, f"address add {self.HUB_ADDRESS}/24 dev bridge0")
        _ip(self.hub, "link set bridge0 up")

    def add_host(self, name: str) -> list[str]:
        """Returns the start of a command that runs on the new host."""
        namespace = self._namespace(name)
        self._hosts += 1
        _ip(self.hub, f"link add to-{name} type veth peer name eth0 netns {namespace}")
        _ip(self.hub, f"link set to-{name} master bridge0 up")
        _ip(namespace, f"address add 10.77.0.{1 + self._hosts}/24 dev eth0")
        _ip(namespace, "link set eth0 up")
        return ["ip", "netns", "exec", namespace]

    def unplug(self, name: str) -> None:
        """Its packets vanish, and neither side is told."""
        _ip(self.hub, f"link set to-{name} nomaster")

    def plug_in(self, name: str) -> None:
        _ip(self.hub, f"link set to-{name} master bridge0")

    def _namespace(self, name: str) -> str:
        namespace = f"{self._prefix}-{name}"
        output_of(["ip", "netns", "add", namespace])
        self._cleanup.callback(output_of, ["ip", "netns", "delete", namespace])
        _ip(namespace, "link set lo up")
        return namespace


@contextmanager
def private_network() -> Iterator[Network]:
    """Meanwhile this thread, and what it starts, is on the hub and can reach nothing else."""
    require_namespaces()
    with ExitStack() as cleanup:
        network = Network(cleanup)
        outside = cleanup.enter_context(Path("/proc/thread-self/ns/net").open("rb"))
        with Path("/run/netns", network.hub).open("rb") as hub:
            _enter(hub.fileno())
        cleanup.callback(_enter, outside.fileno())
        yield network


def _ip(namespace: str, command: str) -> None:
    output_of(["ip", "-n", namespace, *command.split()])


def _enter(descriptor: int) -> None:
    # os.setns needs Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
