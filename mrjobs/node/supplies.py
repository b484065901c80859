"""How an attempt on a node gets its script and input, and delivers its output."""

import time
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from mrjobs.node.reading import CopyReader
from mrjobs.node.reuse import ReuseStore, digest_of
from mrjobs.node.scratch import Staging
from mrjobs.node.shuffle import Fetch
from mrjobs.node.site import Site
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.spec import Upload
from mrjobs.protocol.work import Failure, Work
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.failures import Failed
from mrjobs.runner.supplies import Supplies
from mrjobs.runner.web import Endpoint

NODES_AT_ONCE = 8


class NodeSupplies(Supplies):
    """With `reuse` set, the output is also kept there."""

    def __init__(self, site: Site, addresses: Mapping[str, str], attempt: Attempt) -> None:
        self.node = site.config.name
        self.reuse: ReuseStore | None = None
        self.reader = CopyReader(site, addresses, attempt)
        self._site = site
        self._addresses = addresses
        self._attempt = attempt

    def place_upload(self, upload: Upload, target: Path) -> None:
        fill = partial(self._site.server.download, upload, attempt=self._attempt)
        self._site.cache.provide(digest_of(upload.digest), target, fill, self._attempt)

    def place_side(self, file: DataFile, target: Path) -> None:
        # Our own files are copied too, so that every task of a job sees the same bytes.
        def fill(temporary: Path) -> None:
            Supplies.place_side(self, file, temporary)
            self.check_inputs()

        self._site.cache.provide(digest_of(file.path, file.copies), target, fill, self._attempt)

    def place_sources(self, work: Work, folder: Path) -> None:
        by_node: dict[str, list[str]] = defaultdict(list)
        for source in work.sources:
            by_node[source.node].append(source.attempt)
        lost = self._link_own(work, by_node.pop(self.node, []), folder)
        fetches = {node: Fetch(work, attempts, folder) for node, attempts in by_node.items()}
        self._fetch(fetches)
        reasons = [f"{self.node}: it is gone"] if lost else []
        for node, fetch in fetches.items():
            if fetch.lost:
                lost += fetch.lost
                reasons.append(f"{node}: {fetch.silence or 'it is gone or damaged'}")
        if lost:
            silent = tuple(node for node, fetch in fetches.items() if fetch.silence)
            problem = f"output of the stage before could not be fetched ({'; '.join(reasons)})"
            raise Failed(Failure("fetch", problem, sources=tuple(lost), unreachable=silent))

    def real_path(self, file: DataFile) -> str | None:
        stamp = None if file.shared else file.copies.get(self.node)
        return self._site.namespace.real_path(file.path, stamp) if stamp else None

    def read(self, file: DataFile, offset: int, length: int, ahead: int = 0) -> bytes:
        return self.reader.read(file, offset, length, ahead)

    def keep(self, work: Work, output: Path) -> None:
        try:
            if self.reuse:
                self.reuse.add_output(work, output)
            if work.final:
                self._site.server.send_result(work, output, self._attempt)
            else:
                self._site.scratch.commit(work.program.job, work.attempt, output)
        finally:
            output.unlink(missing_ok=True)

    def stage(self, work: Work, name: str, source: Path) -> None:
        job, folder, via = work.program.job, work.program.output, work.output_via
        assert folder is not None
        address = self._addresses.get(via or "", "")
        self._site.scratch.note_staging(job, Staging(folder, via, address))
        namespace = self._site.namespace_via(via, address, folder)
        namespace.stage(folder, job, work.attempt, name, source)

    def check_inputs(self) -> None:
        self.reader.check()

    def close(self) -> None:
        self.reader.close()

    def _link_own(self, work: Work, attempts: list[str], folder: Path) -> list[str]:
        """Returns those that are not here."""
        lost = []
        for attempt in attempts:
            try:
                (folder / attempt).hardlink_to(self._site.scratch.output(work.program.job, attempt))
            except FileNotFoundError:
                lost.append(attempt)
        return lost

    def _fetch(self, fetches: dict[str, Fetch]) -> None:
        def run(node: str) -> None:
            address = self._addresses.get(node)
            fetches[node].run(Endpoint(address, self._site.key) if address else None, self._attempt)

        if not fetches:
            return
        started = time.monotonic()
        with ThreadPoolExecutor(NODES_AT_ONCE, "shuffle") as threads:
            list((threads.map if len(fetches) > 1 else map)(run, fetches))
        self.reader.remote_bytes += sum(fetch.size for fetch in fetches.values())
        self.reader.remote_seconds += time.monotonic() - started
