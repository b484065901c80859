"""Every refusal is `{"detail": ...}`, with `field` when one option is at fault."""

import errno
import logging
from typing import Any

import msgspec
from django.core.exceptions import (
    ObjectDoesNotExist,
    PermissionDenied,
    SuspiciousOperation,
    TooManyFilesSent,
)
from django.db import InterfaceError, OperationalError
from rest_framework.exceptions import APIException, NotAuthenticated, ValidationError
from rest_framework.response import Response

from mrjobs import limits
from mrjobs.errors import JobFailed, MrjobsError, Unreachable, UsageError
from mrjobs.jobs.submission import TooManyJobs
from mrjobs.protocol.work import Failure
from mrjobs.text import printable

log = logging.getLogger(__name__)

# The first that fits is taken.
_STATUSES: tuple[tuple[type[Exception], int], ...] = (
    (UsageError, 400),
    (SuspiciousOperation, 400),  # Django's limits on forms.
    (PermissionDenied, 403),
    (JobFailed, 422),
    (TooManyJobs, 429),
    (Unreachable, 503),
    (MrjobsError, 409),
)


class Problem(msgspec.Struct, omit_defaults=True):
    """Why a request was refused."""

    detail: str
    field: str = ""
    failure: Failure | None = None


class Refusal(APIException):
    def __init__(self, detail: str, status: int) -> None:
        super().__init__(detail)
        self.status_code = status


def respond(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, APIException):
        return _from_framework(error)
    if isinstance(error, ObjectDoesNotExist):
        return _refuse(404, "it was deleted a moment ago")
    if isinstance(error, TooManyFilesSent):
        fix = "put them in a folder of a root and use --side"
        return _refuse(
            400, f"a job ships at most {limits.SHIPPED_FILES} files; {fix}", field="files"
        )
    if isinstance(error, OperationalError | InterfaceError):
        log.warning("the database did not answer: %s", error)
        return _refuse(503, "the database is not answering", headers={"Retry-After": "1"})
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return _refuse(507, "the server's disk is full")
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), None)
    if status is None:
        return None
    return _refuse(
        status,
        str(error),
        field=getattr(error, "field", ""),
        failure=getattr(error, "failure", None),
        headers={"Retry-After": "10"} if status == 429 else None,
    )


def _from_framework(error: APIException) -> Response:
    if isinstance(error, ValidationError) and isinstance(error.detail, dict):
        field, reasons = next(iter(error.detail.items()))
        return _refuse(400, f"{field}: {' '.join(map(str, reasons))}", field=field)
    detail = str(error.detail)
    if isinstance(error, NotAuthenticated):
        detail = "sign in, or send the header `Authorization: Bearer TOKEN`"
    headers = {"WWW-Authenticate": "Bearer"} if error.status_code == 401 else None
    return _refuse(error.status_code, detail, headers=headers)


def _refuse(
    status: int,
    detail: str,
    *,
    field: str = "",
    failure: Failure | None = None,
    headers: dict[str, str] | None = None,
) -> Response:
    problem = Problem(printable(detail), printable(field), failure)
    return Response(problem, status=status, headers=headers)
