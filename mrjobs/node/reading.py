"""Reading a dataset's file from whichever copy answers: ours, another node's, or shared storage."""

import contextlib
import random
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from mrjobs.errors import InputError, Unreachable
from mrjobs.node.site import Site
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.work import Failure
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.failures import Failed
from mrjobs.runner.fetch import read_range
from mrjobs.runner.supplies import OpenFile

transfers = ThreadPoolExecutor(256, "transfer")


class CopyReader:
    """For one attempt. It stays with a copy for as long as that copy delivers."""

    def __init__(self, site: Site, addresses: Mapping[str, str], attempt: Attempt) -> None:
        self.remote_bytes = 0
        self.remote_seconds = 0.0
        self._site = site
        self._node = site.config.name
        self._addresses = addresses
        self._attempt = attempt
        self._open = OpenFile()
        self._order: dict[str, float] = {self._node: -1.0}
        self._ahead: tuple[tuple[DataFile, int, int], Future[bytes]] | None = None

    def read(self, file: DataFile, offset: int, length: int, ahead: int) -> bytes:
        content = self._collect((file, offset, length))
        if content is None:
            content = self._from_any_copy(file, offset, length)
        if ahead and len(content) == length:
            following = (file, offset + length, ahead)
            self._ahead = following, transfers.submit(self._from_any_copy, *following)
        return content

    def check(self) -> None:
        self._collect(None)
        self._open.check()

    def close(self) -> None:
        with contextlib.suppress(Failed):
            self._collect(None)
        self._open.close()

    def _collect(self, wanted: tuple[DataFile, int, int] | None) -> bytes | None:
        """Wait for the read that is under way, if any. Its bytes, if they are the ones wanted."""
        if self._ahead is None:
            return None
        (asked, future), self._ahead = self._ahead, None
        future.exception()
        return future.result() if asked == wanted else None

    def _from_any_copy(self, file: DataFile, offset: int, length: int) -> bytes:
        errors: dict[str, InputError | Unreachable] = {}
        # At random, so that readers spread over the copies.
        for node in sorted(file.copies, key=lambda n: self._order.setdefault(n, random.random())):
            self._attempt.check()
            try:
                return self._from_copy(file, node, offset, length)
            except (InputError, Unreachable) as error:
                errors[node] = error
                self._order[node] += 2
        silent = {node: error for node, error in errors.items() if isinstance(error, Unreachable)}
        if errors and not silent:
            raise next(iter(errors.values()))
        reasons = "; ".join(f"{node}: {error}" for node, error in errors.items())
        # Trouble with shared storage is not the fault of the node that exports it.
        blamed = () if file.shared else tuple(silent)
        problem = f"no copy could be read ({reasons})"
        raise Failed(Failure("read", problem, path=file.path, unreachable=blamed))

    def _from_copy(self, file: DataFile, node: str, offset: int, length: int) -> bytes:
        stamp, address, started = file.copies[node], self._addresses.get(node, ""), time.monotonic()
        if file.shared or node == self._node:
            namespace = self._site.namespace_via(node, address, file.path)
            content = self._open.read(namespace, file.path, stamp, offset, length)
        elif address:
            key = self._site.key
            content = read_range(address, key, file.path, stamp, offset, length, self._attempt)
        else:
            raise Unreachable("it is offline")
        if self._node not in (file.holders if file.shared else (node,)):
            self.remote_bytes += len(content)
            self.remote_seconds += time.monotonic() - started
        return content
