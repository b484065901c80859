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
from typing import Any
from urllib.parse import urlencode, urlsplit

from mrjobs.client.errors import refusal
from mrjobs.client.server import Server
from mrjobs.errors import MrjobsError, Unreachable, UsageError
from mrjobs.limits import MB

_CONNECT_SECONDS = 10.0
_SILENCE_SECONDS = 180.0  # Well above the longest that the server waits on a caller's behalf.
_BROKEN = (OSError, http.client.HTTPException)


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # Under /api/.
    query: Mapping[str, Any] = field(default_factory=dict)
    body: Sequence[bytes] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    repeatable: bool = True  # Safe to send again when it may have arrived.


class _Interrupted(Exception):
    """One try at a request broke off."""

    def __init__(self, cause: object, *, arrived: bool) -> None:
        super().__init__(getattr(cause, "strerror", None) or str(cause) or type(cause).__name__)
        self.arrived = arrived


class Connection:
    """Safe to share between threads. A server that never answered is not waited for."""

    def __init__(self, server: Server, patience: float) -> None:
        self.server = server
        self._patience = patience
        self._address = urlsplit(server.url)
        self._tls = _tls_context(server.ca) if self._address.scheme == "https" else None
        self._idle: deque[tuple[int, http.client.HTTPConnection]] = deque()
        self._has_answered = False
        weakref.finalize(self, _close_all, self._idle)

    def close(self) -> None:
        _close_all(self._idle)

    def read(self, request: Request) -> bytes:
        for failed in self._tries(request):
            try:
                return b"".join(self._once(request))
            except _Interrupted as error:
                failed.append(error)
        raise AssertionError("_tries ends by raising")

    def json(self, request: Request) -> Any:
        body = self.read(request)
        try:
            return json.loads(body) if body else None
        except ValueError:
            raise MrjobsError(f"{self.server.url} does not answer as mrjobs would") from None

    def stream(self, request: Request) -> Iterator[bytes]:
        """A download in pieces. If it breaks off, it is asked for again and goes on from there."""
        given = _Given()
        for failed in self._tries(request):
            try:
                yield from given.beyond(self._once(request))
            except _Interrupted as error:
                failed.append(error)
            else:
                return

    def _tries(self, request: Request) -> Iterator[list[_Interrupted]]:
        """For each try, a list to put its error in. Pauses between them; gives up by raising."""
        failed: list[_Interrupted] = []
        yield failed
        deadline, pause = time.monotonic() + self._patience, 0.02
        while True:
            error = failed.pop()
            if error.arrived and not request.repeatable:
                raise Unreachable(f"{self._lost(error)}; the request may have been carried out")
            if not self._has_answered:
                raise Unreachable(
                    f"no mrjobs server answers at {self.server.url} ({error}); {self.server.hint}"
                )
            if time.monotonic() >= deadline:
                raise Unreachable(self._lost(error))
            time.sleep(pause)
            pause = min(2 * pause, 0.5)
            yield failed

    def _lost(self, error: _Interrupted) -> str:
        return f"the server at {self.server.url} stopped answering ({error})"

    def _once(self, request: Request) -> Iterator[bytes]:
        link = self._take()
        try:
            response = self._exchange(link, request)
            self._has_answered = True
            error = None if response.status < 300 else refusal(response, self.server)
            while chunk := response.read(MB):
                yield chunk
            if response.length:
                raise http.client.IncompleteRead(b"", response.length)
        except BaseException as broken:
            link.close()
            if isinstance(broken, _BROKEN):
                raise _Interrupted(broken, arrived=True) from None
            raise
        self._idle.append((os.getpid(), link))
        if isinstance(error, ConnectionError):
            raise _Interrupted(error, arrived=True)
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
            raise _Interrupted(error, arrived=False) from None
        link.sock.settimeout(_SILENCE_SECONDS)
        return link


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
