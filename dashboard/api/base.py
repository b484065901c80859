"""What every endpoint shares: bodies and queries in, JSON out, limits, paging and waiting."""

import threading
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar, cast

import msgspec
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from rest_framework.exceptions import NotFound
from rest_framework.generics import GenericAPIView
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api import problems
from dashboard.api.parsing import Parser, convert
from mrjobs import limits
from mrjobs.jobs import lifecycle
from mrjobs.jobs.models import Job

T = TypeVar("T")

LONGEST_WAIT_SECONDS = 60
# A wait holds one of the server's threads, and nodes need some to deliver the awaited results.
_waiting_room = threading.Semaphore(settings.MRJOBS_WEB_THREADS * 5 // 8)


class Waiting(msgspec.Struct):
    wait: Annotated[
        float,
        msgspec.Meta(ge=0, description="Answer when the job ends, or after these seconds (to 60)."),
    ] = 0


class Paging(msgspec.Struct):
    limit: Annotated[int, msgspec.Meta(ge=1)] = 100
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0


class Page(msgspec.Struct):
    count: int
    next: str | None
    previous: str | None


class Renderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None
    ) -> bytes:
        return b"" if data is None else msgspec.json.encode(data) + b"\n"


class AnyAccept(DefaultContentNegotiation):
    """The address says what is wanted, so `Accept: text/csv` is no reason to refuse."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: Any = None
    ) -> tuple[BaseRenderer, str]:
        return Renderer(), Renderer.media_type


class Pages(LimitOffsetPagination):
    default_limit = Paging().limit
    max_limit = 10_000


class Endpoint(GenericAPIView[Any]):
    renderer_classes = [Renderer]
    parser_classes = [Parser]
    content_negotiation_class = AnyAccept
    metadata_class = None
    pagination_class = Pages
    upload_bytes = 0  # How much a multipart body may hold in files.

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        # First of all, because checking a session's CSRF token reads the body.
        self._check_length(request)
        super().initial(request, *args, **kwargs)

    def get_exception_handler(self) -> Callable[..., Response | None]:
        return problems.respond

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def require_staff(self, action: str) -> None:
        if not self.user.is_staff:
            raise PermissionDenied(f"only staff may {action}")

    def query(self, kind: type[T]) -> T:
        return convert(self.request.query_params, kind)

    def body(self, kind: type[T]) -> T:
        return convert(self.request.data, kind)

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        # The paginator would take a malformed number for its default.
        self.query(Paging)
        return super().paginate_queryset(queryset) or []

    def page(self, rows: QuerySet[Any], show: Callable[[Any], Any]) -> Response:
        """One page of the rows that pass the request's filters, in two queries."""
        chosen = self.paginate_queryset(self.filter_queryset(rows))
        return self.get_paginated_response([show(row) for row in chosen])

    def job(self) -> Job:
        """The job in the address. Another user's is as absent as one that never was."""
        job_id = self.kwargs["job_id"]
        jobs = Job.objects.visible_to(self.user).select_related("owner").defer("plan_data")
        try:
            return jobs.get(id=job_id)
        except Job.DoesNotExist:
            raise NotFound(f"there is no job {job_id}") from None

    def _check_length(self, request: Request) -> None:
        length = str(request.META.get("CONTENT_LENGTH") or "0")
        if "HTTP_TRANSFER_ENCODING" in request.META or not length.isdecimal():
            raise problems.Refusal("send the body with a Content-Length", 411)
        limit = int(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
        if request.content_type.startswith("multipart/form-data"):
            limit += self.upload_bytes
        if int(length[:30]) > limit:
            raise problems.Refusal(f"the request is over the limit of {limit // limits.MB} MB", 413)


def awaited(job: Job, seconds: float) -> Job:
    """The job after it ends or the time is up; at once, if too many are waiting already."""
    if not (seconds and job.is_active and _waiting_room.acquire(blocking=False)):
        return job
    try:
        return lifecycle.wait(job, min(seconds, LONGEST_WAIT_SECONDS))
    finally:
        _waiting_room.release()
