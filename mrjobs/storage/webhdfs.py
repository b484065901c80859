"""Talking to WebHDFS: credentials, failover between NameNodes, retries, and its errors.

What would fail again becomes the `OSError` a local disk would give; the rest is `Unreachable`.
"""

import errno
import functools
import logging
import re
import ssl
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar
from urllib.parse import quote, urlencode

import httpx
import msgspec

from mrjobs.errors import Unreachable
from mrjobs.storage.roots import HdfsUrl

T = TypeVar("T")
Parameters = Mapping[str, str | int]

PAUSES = (0.0, 0.2, 0.8, 2.0, 5.0)
"""Seconds before each try. A failover between NameNodes takes some seconds."""

# A DataNode spends about 16 s looking for a lost block before it gives up.
TIMEOUT = httpx.Timeout(60.0, connect=5.0, pool=None)

_TOKEN = re.compile(r"(delegation=)[^&\s\"']+")
_ERRNOS = {
    "FileNotFoundException": errno.ENOENT,
    "AccessControlException": errno.EACCES,
    "SecurityException": errno.EACCES,
    "InvalidToken": errno.EACCES,
    "FileAlreadyExistsException": errno.EEXIST,
    "ParentNotDirectoryException": errno.ENOTDIR,
    "PathIsNotEmptyDirectoryException": errno.ENOTEMPTY,
    "DSQuotaExceededException": errno.EDQUOT,
    "NSQuotaExceededException": errno.EDQUOT,
    "InvalidPathException": errno.EINVAL,
    "IllegalArgumentException": errno.EINVAL,
    "UnsupportedOperationException": errno.EINVAL,
}
_NOT_NOW = ("StandbyException", "RetriableException", "SafeModeException", "ObserverRetry")


class TryAgain(Exception):
    """One request failed in a way that the next may not."""


class _NotActive(TryAgain):
    pass


class _Exception(msgspec.Struct):
    exception: str
    message: str | None = None


class _ErrorBody(msgspec.Struct, rename="pascal"):
    remote_exception: _Exception


def _hide_tokens(record: logging.LogRecord) -> bool:
    record.msg, record.args = _TOKEN.sub(r"\1...", record.getMessage()), None
    return True


# These log whole URLs, and the headers of redirects.
for _logger in ("httpx", "httpcore.http11"):
    logging.getLogger(_logger).addFilter(_hide_tokens)


@functools.cache
def _certificates() -> ssl.SSLContext:
    return ssl.create_default_context()  # The system's authorities, or SSL_CERT_FILE.


class WebHdfs:
    """Thread-safe. `call` retries by itself; the other requests belong inside `persist`."""

    def __init__(self, url: HdfsUrl) -> None:
        self._url = url
        self._scheme = "https" if url.scheme == "swebhdfs" else "http"
        self._active = 0
        # A proxy from the environment would be handed the token.
        self._http = httpx.Client(timeout=TIMEOUT, verify=_certificates(), trust_env=False)

    def close(self) -> None:
        self._http.close()

    def persist(self, path: str, action: Callable[[], T]) -> T:
        trouble = ""
        for pause in PAUSES:
            time.sleep(pause)
            try:
                return action()
            except TryAgain as error:
                trouble = str(error)
        raise Unreachable(f"{self._url.origin}{path}: {trouble} (tried {len(PAUSES)} times)")

    def call(self, method: str, op: str, path: str, answer: type[T], **parameters: str) -> T:
        return self.persist(path, lambda: self.ask(method, op, path, answer, parameters))

    def ask(self, method: str, op: str, path: str, answer: type[T], parameters: Parameters) -> T:
        response = self.to_namenode(method, op, path, parameters)
        if response.status_code == httpx.codes.OK:
            try:
                return msgspec.json.decode(response.content or b"null", type=answer)
            except (msgspec.DecodeError, UnicodeDecodeError):
                pass
        raise TryAgain(f"the answer to {op} is not WebHDFS's (HTTP {response.status_code})")

    def to_namenode(
        self, method: str, op: str, path: str, parameters: Parameters
    ) -> httpx.Response:
        """The active NameNode's answer, which may be a redirect."""
        query = urlencode({"op": op, **self._url.credentials, **parameters}, quote_via=quote)
        namenodes, first, troubles = self._url.namenodes, self._active, []
        for index in ((first + turn) % len(namenodes) for turn in range(len(namenodes))):
            target = f"{self._scheme}://{namenodes[index]}/webhdfs/v1{quote(path)}?{query}"
            try:
                response = self.send(method, target)
            except _NotActive as error:
                troubles.append(str(error))
            else:
                self._active = index
                return response
        raise TryAgain("; ".join(troubles))

    def redirect_of(self, response: httpx.Response) -> httpx.URL:
        try:
            target = httpx.URL(response.headers["location"] if response.is_redirect else "")
        except (httpx.InvalidURL, KeyError):
            raise TryAgain("the NameNode's redirect is not a URL") from None
        if target.scheme not in ("https", self._scheme):
            raise TryAgain(f"the NameNode did not redirect to a DataNode by {self._scheme}")
        return target

    def send(
        self,
        method: str,
        target: httpx.URL | str,
        content: Iterable[bytes] | None = None,
        length: int = 0,
    ) -> httpx.Response:
        """One request. An error's body never gets past here."""
        headers = {"Accept-Encoding": "identity"}
        if content is not None:
            headers |= {"Content-Type": "application/octet-stream", "Content-Length": str(length)}
        host = httpx.URL(target).netloc.decode()
        try:
            response = self._http.request(method, target, content=content, headers=headers)
        except httpx.RequestError as error:
            reason = self._clean(str(error)) or type(error).__name__
            raise _NotActive(f"{host} did not deliver: {reason}") from None
        if response.is_error:
            raise self._error(response, host)
        return response

    def _error(self, response: httpx.Response, host: str) -> Exception:
        status = response.status_code
        try:
            remote = msgspec.json.decode(response.content, type=_ErrorBody).remote_exception
        except (msgspec.DecodeError, UnicodeDecodeError):
            if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
                hint = "a secure cluster needs a valid delegation token"
                return PermissionError(errno.EACCES, f"{host} answered HTTP {status}: {hint}")
            # Not even a 404 says that a file is missing, unless WebHDFS itself sent it.
            return _NotActive(f"{host} answered HTTP {status}, and not as WebHDFS does")
        message = self._clean((remote.message or remote.exception).partition("\n")[0])
        # A standby that is shown a token wraps its refusal in a SecurityException.
        if remote.exception.startswith(_NOT_NOW) or (
            remote.exception == "SecurityException" and "StandbyException" in message
        ):
            return _NotActive(f"{host} is not active: {message}")
        if remote.exception in _ERRNOS:
            return OSError(_ERRNOS[remote.exception], message)
        return TryAgain(f"{host}: {message}")

    def _clean(self, text: str) -> str:
        if self._url.token:
            text = text.replace(self._url.token, "...")
        return _TOKEN.sub(r"\1...", text)[:500]
