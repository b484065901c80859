"""What a node has to work with: its roots, its disk, its runners and its way to the others."""

import contextlib
import threading
import time
from urllib.parse import urlencode

import msgspec

from mrjobs.errors import InputError, Unreachable
from mrjobs.node.config import NodeConfig
from mrjobs.node.reuse import Packages
from mrjobs.node.sandbox import private_paths, recipe_for
from mrjobs.node.scratch import Scratch
from mrjobs.node.server import Server
from mrjobs.node.store import Store
from mrjobs.protocol.work import Failure, Program
from mrjobs.runner.confine import can_confine
from mrjobs.runner.failures import Failed
from mrjobs.runner.fetch import checked_body
from mrjobs.runner.pool import Pool
from mrjobs.runner.stations import MemoryLimit, Runners
from mrjobs.runner.web import Endpoint
from mrjobs.runner.workspace import remove_abandoned
from mrjobs.storage.names import is_within
from mrjobs.storage.namespace import Namespace
from mrjobs.storage.roots import Root

# After this a shared root's URL is asked for again, in case its token has been replaced.
BORROWED_SECONDS = 60


class Site:
    """Thread-safe. `key` is set on joining."""

    def __init__(self, config: NodeConfig) -> None:
        self.config = config
        self.key = ""
        self.confined = can_confine()
        self.namespace = Namespace(config.roots, private_paths(config))
        remove_abandoned(config.folder / "runners")
        self.scratch = Scratch(config.folder / "scratch", config.scratch_max)
        self.cache = Store(config.folder / "cache", config.cache_max)
        self.kept = Store(config.folder / "reuse", config.reuse_max)
        self.memory = MemoryLimit.for_host(config.slots, config.memory)
        self.pool = Pool(config.folder / "runners", recipe_for(config), config.slots)
        self.runners = Runners(self.pool, self.memory)
        self._packages = Packages()
        self._packages_seen = self._packages.digest()
        self._lock = threading.Lock()
        self._borrowed: dict[tuple[str, str], tuple[Root, Namespace, float]] = {}

    @property
    def server(self) -> Server:
        return Server(self.config.server, self.key)

    def admit(self, program: Program) -> str:
        """Refuse a script that may not run here. Returns a digest of the installed packages."""
        if not self.config.slots:
            raise Failed(Failure("node", f"{self.config.name} has no slots, and runs nothing"))
        if not (self.confined or program.trusted or program.builtin):
            problem = f"{self.config.name} cannot confine scripts, so it runs only administrators'"
            raise Failed(Failure("node", problem))
        with self._lock:
            if (packages := self._packages.digest()) != self._packages_seen:
                self._packages_seen = packages
                self.pool.renew()
        return packages

    def namespace_via(self, exporter: str | None, address: str, path: str) -> Namespace:
        """Our own or, for a shared root that `exporter` offers, one that opens it directly."""
        if exporter is None or exporter == self.config.name:
            return self.namespace
        known = [
            borrowed
            for (node, name), borrowed in dict(self._borrowed).items()
            if node == exporter and is_within(path, name)
        ]
        if not known:
            return self._borrow(exporter, address, path)
        root, namespace, asked_at = known[0]
        if time.monotonic() - asked_at > BORROWED_SECONDS:
            self._borrowed[exporter, root.name] = root, namespace, time.monotonic()
            with contextlib.suppress(Unreachable, InputError):
                return self._borrow(exporter, address, path)
        return namespace

    def _borrow(self, exporter: str, address: str, path: str) -> Namespace:
        if not address:
            raise Unreachable(f"the address of {exporter} is not known")
        target = f"/root?{urlencode({'path': path})}"
        content = Endpoint(address, self.key).call("GET", target, checked_body)
        root = msgspec.msgpack.decode(content, type=Root)
        if not root.shared:
            raise Unreachable(f"{exporter} offered a root that is not shared")
        with self._lock:
            known = self._borrowed.get((exporter, root.name))
            namespace = known[1] if known and known[0] == root else Namespace([root])
            self._borrowed[exporter, root.name] = root, namespace, time.monotonic()
        return namespace
