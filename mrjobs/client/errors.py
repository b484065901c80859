"""The server's refusals, as exceptions."""

import json
from http.client import HTTPResponse
from typing import Any

import msgspec

from mrjobs.client.server import Server
from mrjobs.errors import JobFailed, MrjobsError, Unreachable, UsageError
from mrjobs.protocol.work import Failure


class Refused(MrjobsError):
    """The server would not do it. `status` is the HTTP status: 401, 403, 409 or 429."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


def failure_of(answer: dict[str, Any]) -> Failure | None:
    return msgspec.convert(answer["failure"], Failure) if answer.get("failure") else None


def refusal(response: HTTPResponse, server: Server) -> Exception:
    """What to raise for this response. A ConnectionError means that a later try may work."""
    status, body = response.status, response.read()
    try:
        problem = json.loads(body)
        detail = str(problem["detail"])
    except (ValueError, LookupError, TypeError):
        return _not_from_the_api(response, server)
    match status:
        case 400 | 404 | 413:
            return UsageError(detail, problem.get("field", ""))
        case 401:
            return Refused(f"{detail}; make a new one at {server.url}/account/", status)
        case 422:
            return JobFailed(detail, failure_of(problem))
        case 503:
            return (ConnectionError if response.getheader("Retry-After") else Unreachable)(detail)
    return Refused(detail, status)


def _not_from_the_api(response: HTTPResponse, server: Server) -> Exception:
    answer = f"{response.status} {response.reason}"
    if response.status in (502, 503, 504):  # A proxy, while the server behind it restarts.
        return ConnectionError(answer)
    if location := response.getheader("Location"):
        advice = f"it points to {location}, so check MRJOBS_URL"
    elif response.status == 400:
        advice = "the server's MRJOBS_ALLOWED_HOSTS may lack this host name"
    elif response.status >= 500:
        advice = "the server's log says why"
    else:
        advice = "is that the address of a mrjobs server?"
    return Refused(f"{server.url} answered {answer}; {advice}", response.status)
