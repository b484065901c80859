"""HTTP between hosts: kept-alive connections, time limits and a bounded number of tries.

It is built on `http.client` for its low cost per request, and because a stopped attempt must be
able to break off a transfer from another thread.
"""

import contextlib
import http.client
import socket
import ssl
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar
from urllib.parse import urlsplit

import xxhash

from mrjobs.errors import Unreachable
from mrjobs.limits import KB, MB
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.tls import client_context

T = TypeVar("T")
Response = http.client.HTTPResponse
Body = bytes | Path | Callable[[], bytes] | None

CHECKSUM = "X-Checksum"
CONNECT_SECONDS = 3.0
KEPT_PER_HOST = 16

_lock = threading.Lock()
_kept: dict[str, list[http.client.HTTPConnection]] = defaultdict(list)


class Damaged(Exception):
    """A response was cut short or altered, or says that another try may do better."""


class Untrusted(Unreachable):
    """The host's certificate is not valid for it."""


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(repr=False)
    seconds: float = 10.0  # Of silence, not for the whole transfer.
    pauses: tuple[float, ...] = (0.05, 0.3)  # Between tries. Silence is tried only twice.

    def call(
        self,
        method: str,
        target: str,
        read: Callable[[Response], T],
        body: Body = None,
        headers: Mapping[str, str] | None = None,
        attempt: Attempt | None = None,
    ) -> T:
        """What `read` makes of the response. It may raise Damaged, to have it sent again."""
        attempt = attempt or Attempt()
        pauses = list(self.pauses)
        while True:
            connection, fresh = self._connection()
            try:
                return self._exchange(connection, method, target, read, body, headers, attempt)
            except ssl.SSLCertVerificationError as error:
                advice = "MRJOBS_TLS_CA names the authority to trust"
                raise Untrusted(f"{self.url}: {error.verify_message}; {advice}") from None
            except (ConnectionTrouble, Damaged) as error:
                attempt.check()
                silent = isinstance(error.__cause__, TimeoutError)
                if not fresh and not silent and isinstance(error, ConnectionTrouble):
                    continue  # The other side had closed it while it was idle.
                if not pauses:
                    raise Unreachable(f"{self.url} did not deliver: {error}") from None
                attempt.pause(pauses.pop(0))
                if silent:
                    pauses.clear()

    def _exchange(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        target: str,
        read: Callable[[Response], T],
        body: Body,
        headers: Mapping[str, str] | None,
        attempt: Attempt,
    ) -> T:
        sent = {"Authorization": f"Bearer {self.key}", **(headers or {})}
        with contextlib.ExitStack() as held, contextlib.ExitStack() as unless_kept:
            unless_kept.callback(connection.close)
            content: bytes | BinaryIO | None
            if isinstance(body, Path):
                content = held.enter_context(body.open("rb"))
                sent["Content-Length"] = str(body.stat().st_size)
            else:
                content = body() if callable(body) else body
            with network_errors():
                if connection.sock is None:
                    connection.connect()
            connection.sock.settimeout(self.seconds)
            with attempt.interruptible(partial(_break_off, connection.sock)):
                with network_errors():
                    connection.request(method, urlsplit(self.url).path + target, content, sent)
                    response = connection.getresponse()
                result = read(response)
                finished = not receive(response, 1) and connection.sock is not None
            if finished and not attempt.stopped and self._keep(connection):
                unless_kept.pop_all()
            return result

    def _connection(self) -> tuple[http.client.HTTPConnection, bool]:
        with _lock:
            if _kept[self.url]:
                return _kept[self.url].pop(), False
        url = urlsplit(self.url)
        connect: Callable[..., http.client.HTTPConnection] = http.client.HTTPConnection
        if url.scheme == "https":
            connect = partial(http.client.HTTPSConnection, context=client_context())
        return connect(url.netloc, timeout=CONNECT_SECONDS, blocksize=256 * KB), True

    def _keep(self, connection: http.client.HTTPConnection) -> bool:
        with _lock:
            if has_room := len(_kept[self.url]) < KEPT_PER_HOST:
                _kept[self.url].append(connection)
            return has_room


class ConnectionTrouble(Exception):
    """Kept apart from OSError, so that a full disk is never blamed on the other host."""


@contextlib.contextmanager
def network_errors() -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError:
        raise
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ConnectionTrouble(reason) from error


def receive(response: Response, length: int | None = None) -> bytes:
    """Up to `length` bytes of the body, or all of it."""
    with network_errors():
        return response.read(length)


def reason_of(response: Response) -> str:
    """The text of a refusal. A proxy's page of HTML says no more than its status does."""
    text = receive(response, 2 * KB).decode(errors="replace").strip()
    plain = response.getheader("Content-Type", "").startswith("text/plain")
    return text if plain and text else f"HTTP {response.status} {response.reason}"


def file_checksum(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(MB):
            hasher.update(chunk)
    return hasher.hexdigest()


def _break_off(connected: socket.socket) -> None:
    with contextlib.suppress(OSError):
        # Not the TLS socket's own method, which would take its state from under the reader.
        socket.socket.shutdown(connected, socket.SHUT_RDWR)
