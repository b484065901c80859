"""HTTP to one server, over kept-alive connections, riding out a restart.

On the standard library's client, because importing a richer one would double the time that a
command such as `mrjobs status` takes.
"""

import http.client
import json
import os
import selectors
import ssl
import time
import weakref
import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urlencode, urlsplit

from mrjobs.client.errors import refusal
from mrjobs.client.server import Server
from mrjobs.errors import MrjobsError, Unreachable, UsageError
from mrjobs.limits import MB

_CONNECT_SECONDS = 10.0
_SILENCE_SECONDS = 180.0  # Well above the longest that the server waits on a caller's behalf.
_BREAKS = 4  # An answer that breaks off this often is at fault itself, not the connection.
_BROKEN = (OSError, http.client.HTTPException)


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # Under /api/.
    query: Mapping[str, Any] = field(default_factory=dict)
    body: Sequence[bytes] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    repeatable: bool = True  # Safe to send again when it may have arrived.


def json_request(path: str, data: Any, *, repeatable: bool = True) -> Request:
    headers = {"Content-Type": "application/json"}
    return Request("POST", path, {}, [json.dumps(data).encode()], headers, repeatable)


class _Interrupted(Exception):
    """One try at a request broke off: before it was sent, before its answer, or during it."""

    def __init__(self, cause: object, when: Literal["unsent", "unanswered", "midway"]) -> None:
        super().__init__(getattr(cause, "strerror", None) or str(cause) or type(cause).__name__)
        self.when = when


class Connection:
    """Safe to share between threads. A server that never answered is not waited for."""

    def __init__(self, server: Server, patience: float) -> None:
        self.server = server
        self.patience = patience
        self.has_answered = False
        self._address = urlsplit(server.url)
        self._tls = _tls_context(server.ca) if self._address.scheme == "https" else None
        self._idle: deque[tuple[int, http.client.HTTPConnection]] = deque()
        weakref.finalize(self, _close_all, self._idle)

    def close(self) -> None:
        _close_all(self._idle)

    def read(self, request: Request) -> bytes:
        retries = _Retries(self, request)
        while True:
            try:
                return b"".join(self._once(request))
            except _Interrupted as error:
                retries.pause_after(error)

    def json(self, request: Request) -> Any:
        body = self.read(request)
        try:
            return json.loads(body) if body else None
        except ValueError:
            raise MrjobsError(f"{self.server.url} does not answer as mrjobs would") from None

    def stream(self, request: Request) -> Iterator[bytes]:
        """A download in pieces. If it breaks off, it is asked for again and goes on from there."""
        retries, given = _Retries(self, request), _Given()
        while True:
            try:
                yield from given.beyond(self._once(request))
                return
            except _Interrupted as error:
                retries.pause_after(error)

    def _once(self, request: Request) -> Iterator[bytes]:
        link, response = self._take(), None
        try:
            response = self._exchange(link, request)
            self.has_answered = True
            error = None if response.status < 300 else refusal(response, self.server)
            while chunk := response.read(MB):
                yield chunk
            if response.length:
                raise http.client.IncompleteRead(b"", response.length)
        except BaseException as broken:
            link.close()
            if isinstance(broken, _BROKEN):
                raise _Interrupted(broken, "midway" if response else "unanswered") from None
            raise
        self._idle.append((os.getpid(), link))
        if isinstance(error, ConnectionError):
            raise _Interrupted(error, "unanswered")
        if error:
            raise error

    def _exchange(
        self, link: http.client.HTTPConnection, request: Request
    ) -> http.client.HTTPResponse:
        query = {name: value for name, value in request.query.items() if value is not None}
        target = f"{self._address.path}/api/{request.path}"
        if query:
            target += f"?{urlencode(query, doseq=True, errors='replace')}"
        size = sum(map(len, request.body))
        headers = {"Authorization": f"Bearer {self.server.token}", **request.headers}
        if size:
            headers["Content-Length"] = str(size)
        body = request.body if size > MB else b"".join(request.body) or None
        # A server may refuse a large body and hang up without reading it. Its reason still waits.
        with suppress(BrokenPipeError, ConnectionResetError):
            link.request(request.method, target, body, headers)
        return link.getresponse()

    def _take(self) -> http.client.HTTPConnection:
        with suppress(IndexError):
            while True:
                process, link = self._idle.pop()
                if process == os.getpid() and _is_quiet(link):
                    return link
                link.close()
        return self._connect()

    def _connect(self) -> http.client.HTTPConnection:
        host, port = self._address.hostname or "", self._address.port
        link = (
            http.client.HTTPSConnection(
                host, port or 443, timeout=_CONNECT_SECONDS, context=self._tls
            )
            if self._tls
            else http.client.HTTPConnection(host, port or 80, timeout=_CONNECT_SECONDS)
        )
        try:
            link.connect()
        except ssl.SSLCertVerificationError as error:
            raise MrjobsError(
                f"the certificate of {self.server.url} is not trusted ({error.verify_message}); "
                "set MRJOBS_TLS_CA to the certificate of the authority that signed it"
            ) from None
        except _BROKEN as error:
            raise _Interrupted(error, "unsent") from None
        link.sock.settimeout(_SILENCE_SECONDS)
        return link


class _Retries:
    """Decides, for one request, whether to try again."""

    def __init__(self, connection: Connection, request: Request) -> None:
        self._connection = connection
        self._repeatable = request.repeatable
        self._deadline: float | None = None
        self._pause = 0.02
        self._breaks = 0

    def pause_after(self, error: _Interrupted) -> None:
        """Returns when the next try is due, or raises Unreachable."""
        self._breaks += error.when == "midway"
        if self._deadline is None or error.when == "midway":
            self._deadline = time.monotonic() + self._connection.patience
        if problem := self._reason_to_stop(error, time.monotonic() >= self._deadline):
            raise Unreachable(problem) from None
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, 0.5)

    def _reason_to_stop(self, error: _Interrupted, too_late: bool) -> str:
        server = self._connection.server
        lost = f"the server at {server.url} stopped answering ({error})"
        if error.when != "unsent" and not self._repeatable:
            return f"{lost}; the request may have been carried out"
        if not self._connection.has_answered:
            return f"no mrjobs server answers at {server.url} ({error}); {server.hint}"
        if self._breaks >= _BREAKS:
            return f"the answer from {server.url} keeps breaking off; the server's log may say why"
        return lost if too_late else ""


class _Given:
    """How much of a download the caller has, so that a repeat can be checked and skipped."""

    def __init__(self) -> None:
        self._size = 0
        self._checksum = 0

    def beyond(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        left, checksum = self._size, 0
        for chunk in chunks:
            if left:
                old, chunk = chunk[:left], chunk[left:]
                left, checksum = left - len(old), zlib.crc32(old, checksum)
                if not left and checksum != self._checksum:
                    break
            if chunk:
                self._size += len(chunk)
                self._checksum = checksum = zlib.crc32(chunk, checksum)
                yield chunk
        if left or checksum != self._checksum:
            raise Unreachable("the download broke off, and its repeat differs; ask for it again")


def _is_quiet(link: http.client.HTTPConnection) -> bool:
    """An idle connection has something to read only if the server has closed it."""
    if link.sock is None:
        return False
    with selectors.PollSelector() as watcher:
        watcher.register(link.sock, selectors.EVENT_READ)
        return not watcher.select(0)


def _close_all(idle: deque[tuple[int, http.client.HTTPConnection]]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop()[1].close()


def _tls_context(authority: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    try:
        if authority:
            context.load_verify_locations(authority)
    except OSError as error:
        raise UsageError(f"cannot use the certificate {authority}: {error}") from None
    return context
