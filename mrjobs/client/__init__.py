"""The cluster from Python, through its REST API."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self, Unpack
from urllib.parse import quote

from mrjobs import limits
from mrjobs.client.connection import Connection, Request, json_request
from mrjobs.client.errors import Refused
from mrjobs.client.job import Record, RemoteJob, paged
from mrjobs.client.server import find_server
from mrjobs.errors import UsageError
from mrjobs.protocol.options import Datasets, Options, PathLike

__all__ = ["Client", "Record", "Refused", "RemoteJob"]

_PREFIX_LENGTH = 12


class Client:
    """A connection to a server, safe to share between threads.

    With no arguments it takes MRJOBS_URL and MRJOBS_TOKEN, or else finds the server that
    `mrjobs up` runs on this machine. Once a server has answered, the client waits up to
    `patience` seconds for it to come back from a restart.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = 120.0
    ) -> None:
        self._connection = Connection(find_server(url, token), patience)

    def __repr__(self) -> str:
        return f"<Client of {self.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @property
    def url(self) -> str:
        return self._connection.server.url

    def whoami(self) -> Record:
        """The token's `user`, whether they `may_run_scripts`, and the server's `version`."""
        return self._ask(Request("GET", ""))

    def submit(
        self,
        job: PathLike,
        *datasets: Datasets,
        files: Iterable[PathLike] = (),
        idempotency_key: str | None = None,
        **options: Unpack[Options],
    ) -> RemoteJob:
        """Start a script or a built-in on the cluster, and return without waiting.

        `files` are shipped with it. A second call with the same `idempotency_key` returns the
        first call's job. The options are those of `mrjobs submit`: `args`, `inputs`, `sides`,
        `read`, `split_size`, `reducers`, `output`, `name`, `reuse` and so on.
        """
        key = idempotency_key or os.urandom(16).hex()
        if not re.fullmatch(r"[ -~]+", key):
            raise UsageError("an idempotency key is printable ASCII", "idempotency_key")
        request = _job_request("jobs/", job, datasets, files, **options)
        request = replace(request, headers={**request.headers, "Idempotency-Key": key})
        return self.job(self._ask(request)["id"])

    def job(self, job_id: str) -> RemoteJob:
        """A handle on a job submitted earlier."""
        return RemoteJob(self._connection, job_id)

    def jobs(self, limit: int | None = 50, **filters: Any) -> list[Record]:
        """Statuses, newest first. Filters: `state`, `owner`, `program`, `since`, `search`."""
        return paged(self._connection, "jobs/", limit, **filters)

    def plan(
        self,
        job: PathLike,
        *datasets: Datasets,
        files: Iterable[PathLike] = (),
        **options: Unpack[Options],
    ) -> Record:
        """The `stages`, and where each of the first `tasks` would run and why. Runs nothing."""
        return self._ask(_job_request("plan/", job, datasets, files, **options))

    def sample(
        self,
        job: PathLike,
        *datasets: Datasets,
        files: Iterable[PathLike] = (),
        records: int = 100,
        **options: Unpack[Options],
    ) -> Record:
        """The `pairs` that the map function emits for the first records, or its `failure`."""
        request = _job_request("sample/", job, datasets, files, **options)
        return self._ask(replace(request, query={"records": records}))

    def ls(self, *patterns: PathLike) -> Record:
        """A dataset's `files` with their nodes, `total_bytes`, `bytes_by_node` and `notes`."""
        request = json_request("datasets/", {"pattern": [os.fspath(each) for each in patterns]})
        found = self._ask(replace(request, query={"limit": limits.FILES_PER_JOB}))
        if found["next"]:
            raise UsageError(f"over {limits.FILES_PER_JOB:,} files match; narrow the pattern")
        totals = {name: found[name] for name in ("total_bytes", "bytes_by_node", "notes")}
        return {"files": found["results"], **totals}

    def browse(self, folder: str = "", limit: int = 1000) -> list[Record]:
        """The first names in one folder of the namespace; with no folder, the roots."""
        query = {"folder": folder, "limit": limit}
        return list(self._ask(Request("GET", "datasets/browse/", query))["results"])

    def nodes(self) -> list[Record]:
        return paged(self._connection, "nodes/", None)

    def drain(self, node: str) -> None:
        """Have a node finish its running tasks and exit."""
        self._ask(Request("POST", f"nodes/{_segment(node, 'node')}/drain/", repeatable=False))

    def forget(self, node: str) -> None:
        """Remove a host, so that jobs no longer expect its files."""
        self._ask(Request("DELETE", f"nodes/{_segment(node, 'node')}/", repeatable=False))

    def join_token(self, label: str = "") -> str:
        """A new token for `mrjobs node --token`."""
        request = json_request("join-tokens/", {"label": label}, repeatable=False)
        return str(self._ask(request)["token"])

    def join_tokens(self) -> list[Record]:
        return paged(self._connection, "join-tokens/", None)

    def revoke_join_token(self, token: str) -> None:
        """Refuse further joins with a token, given whole or by its prefix."""
        # Only the prefix goes in the address, which a proxy may log.
        prefix = _segment(token[:_PREFIX_LENGTH], "join token")
        self._ask(Request("DELETE", f"join-tokens/{prefix}/"))

    def _ask(self, request: Request) -> Record:
        answer: Record = self._connection.json(request)
        return answer


def _job_request(
    path: str, job: PathLike, datasets: Sequence[Datasets], files: Iterable[PathLike],
    **options: Unpack[Options],
) -> Request:  # fmt: skip
    from mrjobs.client.bodies import job_request  # Most commands send no job.

    return job_request(path, job, datasets, files, **options)


def _segment(name: str, what: str) -> str:
    if not re.fullmatch(r"\w[-\w.]*", name):
        raise UsageError(f"there is no {what} {name!r}")
    return quote(name)
