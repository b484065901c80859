"""A job on the server."""

import math
import re
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from mrjobs.client.connection import Connection, Request
from mrjobs.client.errors import Refused, failure_of
from mrjobs.errors import JobFailed, UsageError
from mrjobs.protocol.spec import TableFormat

if TYPE_CHECKING:
    from mrjobs.engine.result import Result

Record = dict[str, Any]

ACTIVE = ("queued", "running")
_PAGE = 10_000
_WAIT_SECONDS = 30.0
_WATCH_SECONDS = 0.25


def paged(connection: Connection, path: str, limit: int | None, **filters: Any) -> list[Record]:
    """Up to `limit` rows of a paged list; all of them if it is None."""
    rows: list[Record] = []
    while limit is None or len(rows) < limit:
        size = _PAGE if limit is None else min(_PAGE, limit - len(rows))
        page = connection.json(Request("GET", path, filters | {"limit": size, "offset": len(rows)}))
        rows += page["results"]
        if not page["next"]:
            break
    return rows


class RemoteJob:
    """A handle on one job. It holds no state: each call asks the server."""

    def __init__(self, connection: Connection, job_id: str) -> None:
        if not re.fullmatch(r"[0-9a-f]{12}", job_id):
            raise UsageError(f"{job_id!r} is not a job's id; `mrjobs jobs` lists them")
        self.id = job_id
        self._connection = connection

    def __repr__(self) -> str:
        return f"<RemoteJob {self.id}>"

    @property
    def url(self) -> str:
        """The job's page on the dashboard."""
        return f"{self._connection.server.url}/jobs/{self.id}/"

    def status(self) -> Record:
        """`state`, `error`, progress and figures, as `mrjobs status --json` prints them."""
        return self._get("")

    def wait(
        self, timeout: float | None = None, watch: Callable[[Record], None] | None = None
    ) -> Record:
        """The status once the job has ended, however it ended. `watch` is shown each on the way.

        Raises TimeoutError after `timeout` seconds, and the job goes on.
        """
        for seconds in self._waits(timeout, _WATCH_SECONDS if watch else _WAIT_SECONDS):
            status = self._get("", wait=seconds)
            if status["state"] not in ACTIVE:
                break
            if watch:
                watch(status)
        return status

    def result(self, timeout: float | None = None) -> "Result":
        """Wait for the job and fetch its result. Raises JobFailed if it failed or was cancelled."""
        from mrjobs.engine.result import Result  # Loads Polars, while the job runs.

        succeeded = False
        for seconds in self._waits(timeout, _WAIT_SECONDS):
            try:
                return Result.unpack(self._stream("result.packed", wait=seconds))
            except Refused as error:
                if error.status != 409 or succeeded:
                    raise
            status = self.status()
            self.check(status)
            succeeded = status["state"] == "succeeded"
        raise AssertionError("_waits ends by raising")

    def check(self, status: Record) -> None:
        """Raise JobFailed if this status is of a job that ended without a result."""
        if status["state"] == "cancelled":
            raise JobFailed(f"job {self.id} was {status['error']}")
        if status["state"] == "failed":
            raise JobFailed(f"job {self.id} failed:\n{status['error']}", failure_of(status))

    def page(self, offset: int = 0, limit: int = 100) -> Record:
        """Part of a finished job's result as a table: its `columns`, and rows in `results`."""
        return self._get("result/", offset=offset, limit=limit, table="true")

    def download(self, format: TableFormat) -> Iterator[bytes]:
        """A finished job's result as a file's bytes, without loading it."""
        return self._stream(f"result.{format}", exact="true")

    def logs(self) -> str:
        """The job's log, then what its attempts printed."""
        return b"".join(self.stream_logs()).decode()

    def stream_logs(self) -> Iterator[bytes]:
        return self._stream("logs/")

    def tasks(self, **filters: Any) -> list[Record]:
        """Filters: `state`, `kind`, `stage`."""
        return paged(self._connection, self._path("tasks/"), None, **filters)

    def attempts(self, **filters: Any) -> list[Record]:
        """Filters: `state`, `node`, `stage`, `task`."""
        return paged(self._connection, self._path("attempts/"), None, **filters)

    def bad_records(self) -> list[Record]:
        """Each record that was set aside: `path`, `line`, `text`, `message` and `traceback`."""
        return paged(self._connection, self._path("bad-records/"), None)

    def download_bad_records(self, format: str) -> Iterator[bytes]:
        return self._stream(f"bad-records.{format}", exact="true")

    def cancel(self) -> Record:
        status: Record = self._connection.json(Request("POST", self._path("cancel/")))
        return status

    def retry(self) -> Record:
        """Resume a failed or cancelled job from the tasks that finished."""
        request = Request("POST", self._path("retry/"), repeatable=False)
        status: Record = self._connection.json(request)
        return status

    def delete(self) -> None:
        """Remove a job that has ended, with its result."""
        self._connection.read(Request("DELETE", self._path(""), repeatable=False))

    def fetch(self, path: str, /, **query: Any) -> bytes:
        """The body of one of the job's addresses in the REST API, such as `script/`."""
        return self._connection.read(Request("GET", self._path(path), query))

    def _waits(self, timeout: float | None, longest: float) -> Iterator[float]:
        """How long each next request may wait. A busy server answers at once, so pace them."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        if not self._connection.has_answered:
            self.status()  # Only a server that has answered is waited for, if it restarts.
        while True:
            began = time.monotonic()
            yield round(max(0.0, min(longest, deadline - began)), 3)
            now = time.monotonic()
            if now >= deadline:
                raise TimeoutError(f"job {self.id} has not ended after {timeout} seconds")
            time.sleep(max(0.0, min(began + _WATCH_SECONDS, deadline) - now))

    def _path(self, path: str) -> str:
        return f"jobs/{self.id}/{path}"

    def _get(self, path: str, **query: Any) -> Record:
        answer: Record = self._connection.json(Request("GET", self._path(path), query))
        return answer

    def _stream(self, path: str, **query: Any) -> Iterator[bytes]:
        return self._connection.stream(Request("GET", self._path(path), query))
