"""What a node asks of the cluster's web server."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from mrjobs.errors import Unreachable, UsageError
from mrjobs.limits import MB
from mrjobs.protocol.messages import Join, Welcome
from mrjobs.protocol.spec import Upload
from mrjobs.protocol.work import Failure, Work
from mrjobs.runner.attempt import Attempt
from mrjobs.runner.failures import Failed
from mrjobs.runner.tls import verified_broker_url
from mrjobs.runner.web import (
    CHECKSUM,
    Damaged,
    Endpoint,
    Response,
    Untrusted,
    file_checksum,
    reason_of,
    receive,
)

SERVER_SECONDS = 60.0
# Long enough for a web server to be restarted without costing a task an attempt.
RESTART_PAUSES = (0.5, 1, 1, 2, 2, 4, 5, 5, 10, 15, 15)
JOB_IS_OVER = 410
_BINARY = {"Content-Type": "application/octet-stream"}


def join(url: str, token: str, request: Join) -> Welcome:
    """Raises UsageError if the server refuses, and Unreachable if it may yet answer."""

    def read(response: Response) -> Welcome:
        if response.status >= 500 or response.status == 429:
            raise Unreachable(f"{url} answered {reason_of(response)}")
        if response.status in (400, 401, 403, 409):
            raise UsageError(f"{url} refused this node: {reason_of(response)}")
        try:
            return msgspec.msgpack.decode(receive(response, MB), type=Welcome)
        except msgspec.DecodeError:
            problem = f"{url} does not answer as a mrjobs server does (HTTP {response.status})"
            raise UsageError(f"{problem}; --join takes the dashboard's address") from None

    body, server = msgspec.msgpack.encode(request), Endpoint(url, token, SERVER_SECONDS)
    try:
        welcome = server.call("POST", "/cluster/join", read, body, _BINARY)
    except Untrusted as error:
        raise UsageError(str(error)) from None
    return msgspec.structs.replace(welcome, broker_url=verified_broker_url(welcome.broker_url))


class Server:
    """Also the node's `broker.Parcels`."""

    def __init__(self, url: str, key: str) -> None:
        self._endpoint = Endpoint(f"{url}/cluster", key, SERVER_SECONDS)
        self._patient = replace(self._endpoint, pauses=RESTART_PAUSES)

    def put(self, content: bytes) -> str:
        name = hashlib.sha256(content).hexdigest()
        self._endpoint.call("PUT", f"/parcels/{name}", _expect_success, content, _BINARY)
        return name

    def get(self, name: str) -> bytes:
        def read(response: Response) -> bytes:
            _expect_success(response)
            content = receive(response)
            _expect_digest(hashlib.sha256(content).hexdigest(), name)
            return content

        return self._endpoint.call("GET", f"/parcels/{name}", read)

    def download(self, upload: Upload, target: Path, attempt: Attempt) -> None:
        def read(response: Response) -> None:
            _expect_success(response)
            hasher = hashlib.sha256()
            with target.open("wb") as file:
                for chunk in iter(partial(receive, response, MB), b""):
                    hasher.update(chunk)
                    file.write(chunk)
            _expect_digest(hasher.hexdigest(), upload.digest)

        try:
            self._patient.call("GET", f"/uploads/{upload.digest}", read, attempt=attempt)
        except Unreachable as error:
            raise Failed(Failure("node", f"could not fetch {upload.name}: {error}")) from None

    def send_result(self, work: Work, part: Path, attempt: Attempt) -> None:
        def read(response: Response) -> None:
            if response.status == JOB_IS_OVER:
                raise Failed(Failure("cancelled", reason_of(response)))
            _expect_success(response)

        target = f"/results/{work.program.job}/{work.attempt}"
        headers = {**_BINARY, CHECKSUM: file_checksum(part)}
        try:
            self._patient.call("PUT", target, read, part, headers, attempt)
        except Unreachable as error:
            raise Failed(Failure("node", f"could not deliver the result: {error}")) from None


def _expect_success(response: Response) -> None:
    if response.status in (400, 502, 503, 504):  # Damaged on the way, or a proxy is waiting.
        raise Damaged(reason_of(response))
    if response.status not in (200, 204):
        raise Unreachable(f"the server answered: {reason_of(response)}")


def _expect_digest(found: str, wanted: str) -> None:
    if found != wanted:
        raise Damaged("what arrived does not match its digest")
