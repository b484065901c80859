"""What the views share: who may look, paging, and refusals as messages."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRefresh

from mrjobs.errors import MrjobsError
from mrjobs.jobs.models import Job

View = Callable[..., HttpResponse]

REFUSALS = (MrjobsError, PermissionDenied)  # What the services raise.

_QUERY_LENGTH = 4096
# Any other first word may be a name or a path, whose case matters.
_PLAIN_OPENINGS = frozenset((
    "a", "an", "another", "bad", "cannot", "dataset", "job", "no", "not", "offline", "one", "only",
    "that", "the", "there", "this", "two", "unknown", "you",
))  # fmt: skip


def signed_in(view: View) -> View:
    @never_cache
    @wraps(view)
    def guarded(request: HttpRequest, **parts: str) -> HttpResponse:
        if request.user.is_authenticated:
            return view(request, **parts)
        if not is_partial(request):
            return redirect_to_login(request.get_full_path())
        # A redirect would put the sign-in page inside this one, and a reload lose what was typed.
        return HttpResponseClientRefresh() if request.method == "GET" else HttpResponse(status=401)

    return guarded


def staff_only(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **parts: str) -> HttpResponse:
        if not user_of(request).is_staff:
            raise PermissionDenied("This is for staff only.")
        return view(request, **parts)

    return signed_in(guarded)


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)


def is_partial(request: HttpRequest) -> bool:
    """Whether a page that is already open asks for a part of itself."""
    return request.headers.get("HX-Request") == "true"


def visible_job(request: HttpRequest, job_id: str) -> Job:
    jobs = Job.objects.visible_to(request.user).select_related("owner").defer("plan_data")
    return get_object_or_404(jobs, id=job_id)


def query(request: HttpRequest, name: str) -> str:
    """A query parameter that any database will accept."""
    return request.GET.get(name, "").replace("\0", "")[:_QUERY_LENGTH]


def as_sentence(error: Exception | str) -> str:
    """Services word their refusals for a terminal: in lower case, with no full stop."""
    text = str(error)
    if text.partition(" ")[0].rstrip(",") in _PLAIN_OPENINGS:
        text = text[0].upper() + text[1:]
    return text


@contextmanager
def refusal_as_message(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except REFUSALS as error:
        messages.error(request, as_sentence(error))


@dataclass(frozen=True)
class Page:
    rows: Sequence[Any]
    number: int
    offset: int
    has_next: bool

    @property
    def last(self) -> int:
        return self.offset + len(self.rows)


def page_number(request: HttpRequest) -> int:
    text = query(request, "page")
    return int(text) if re.fullmatch(r"[1-9][0-9]{0,11}", text) else 1


def paged(rows: QuerySet[Any] | Sequence[Any], number: int, size: int) -> Page:
    """Reads one row too many rather than count them all."""
    offset = (number - 1) * size
    found = list(rows[offset : offset + size + 1])
    return Page(found[:size], number, offset, len(found) > size)
