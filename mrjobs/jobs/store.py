"""The server's disk, shared by the web server and the coordinator.

uploads/DIGEST          scripts and shipped files
results/JOB/ATTEMPT     a result's parts, listed by the manifest in the job's row
parcels/DIGEST          messages too large for the broker; short-lived
listings/NODE/…         what each node held when last asked; can be deleted
run/last-tick           touched by the coordinator, to show that it is alive
"""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from django.conf import settings

from mrjobs.broker import Courier
from mrjobs.errors import UsageError
from mrjobs.home import private_folder, write_whole
from mrjobs.protocol.spec import Upload


def folder(name: str) -> Path:
    return private_folder(Path(settings.MRJOBS_HOME) / name)


def result_folder(job: str) -> Path:
    return Path(settings.MRJOBS_HOME) / "results" / job


class ContentStore:
    """Files named by the SHA-256 of their bytes."""

    def __init__(self, name: str, *, durable: bool) -> None:
        self.name = name
        self._durable = durable

    def path(self, digest: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise UsageError(f"{digest!r} is not a SHA-256 digest")
        return folder(self.name) / digest

    def put(self, content: bytes) -> str:
        path = self.path(hashlib.sha256(content).hexdigest())
        with suppress(FileNotFoundError):
            os.utime(path)  # Housekeeping goes by age, and may delete it at any moment before.
            if path.stat().st_size == len(content):  # A power cut can leave a parcel short.
                return path.name
        write_whole(path, [content], durable=self._durable)
        return path.name

    def get(self, name: str) -> bytes:
        return self.path(name).read_bytes()


uploads = ContentStore("uploads", durable=True)
parcels = ContentStore("parcels", durable=False)


def keep_uploads(contents: Mapping[str, bytes]) -> None:
    for content in contents.values():
        uploads.put(content)


def read_upload(upload: Upload) -> bytes:
    return uploads.get(upload.digest)


def courier() -> Courier:
    return _courier(settings.REDIS_URL)


@cache
def _courier(url: str) -> Courier:
    return Courier(url, parcels)
