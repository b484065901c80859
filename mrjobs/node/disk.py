"""Keeping a node within its disk: cleaning by age and size, and pausing when that is not enough."""

import contextlib
import os
import shutil

import psutil

from mrjobs import wording
from mrjobs.limits import GB, MB
from mrjobs.node.site import Site
from mrjobs.protocol.messages import Vitals
from mrjobs.protocol.work import Failure
from mrjobs.runner.attempt import Attempt

# A task that has written less than this is not why the disk is full.
HEAVY_WRITER = 64 * MB


class Disk:
    """`tend` refreshes `vitals` and `paused`, which other threads may read at any time."""

    def __init__(self, site: Site) -> None:
        self.vitals = Vitals()
        self.paused = ""
        self._site = site

    def tend(self) -> None:
        site = self._site
        site.cache.trim()
        site.kept.trim()
        writers = {by: runner.workspace.disk_bytes() for runner, by in site.pool.busy().items()}
        try:
            self.paused = self._keep_free(writers) or self._keep_within_limit(writers)
            disk = shutil.disk_usage(site.config.folder)
        except OSError as error:
            self.paused = f"its folder {site.config.folder} cannot be used: {error.strerror}"
            return
        load = 0.0
        with contextlib.suppress(OSError):
            load = os.getloadavg()[0]
        self.vitals = Vitals(
            load=load,
            memory_free=psutil.virtual_memory().available,
            disk_free=disk.free,
            disk_total=disk.total,
            scratch_bytes=site.scratch.size + sum(writers.values()),
        )

    def _keep_free(self, writers: dict[Attempt, int]) -> str:
        site = self._site
        disk = shutil.disk_usage(site.config.folder)
        floor = min(GB, disk.total // 20) if site.config.min_free is None else site.config.min_free
        free = disk.free
        for give_back in (site.cache.trim, site.kept.trim, site.scratch.make_room):
            if free >= floor:
                return ""
            give_back(floor - free)
            free = shutil.disk_usage(site.config.folder).free
        if free >= floor:
            return ""
        left, kept = wording.size(free), wording.size(floor)
        reason = f"low on disk: {left} free, and it keeps {kept} (--min-free)"
        if free < floor // 4:
            _stop_largest(writers, HEAVY_WRITER, Failure("node", f"the node is {reason}"))
        return reason

    def _keep_within_limit(self, writers: dict[Attempt, int]) -> str:
        scratch = self._site.scratch
        if scratch.limit is None:
            return ""
        if scratch.make_room(scratch.size + sum(writers.values()) - scratch.limit):
            return ""
        _stop_largest(writers, 1, scratch.over_limit())
        return scratch.over_limit().message


def _stop_largest(writers: dict[Attempt, int], at_least: int, failure: Failure) -> None:
    largest = max(writers, key=writers.__getitem__, default=None)
    if largest and writers[largest] >= at_least:
        largest.stop(failure)
