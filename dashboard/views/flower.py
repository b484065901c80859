"""Flower, passed through for staff. It listens behind a password that only this server holds."""

from functools import cache

import httpx
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from dashboard.views.common import staff_only

# The visitor's cookies stay here, and so does Flower's demand for its password.
_REQUEST_HEADERS = ("Accept", "Content-Type", "Host", "X-Requested-With")
_RESPONSE_HEADERS = ("Content-Type", "Location")
# Flower's table of tasks asks for its rows by POST. Every other POST would control a worker.
_READS_BY_POST = ("tasks/datatable",)
_TIMEOUT_SECONDS = 20


@csrf_exempt
@staff_only
@require_http_methods(["GET", "HEAD", "POST"])
def flower(request: HttpRequest, path: str = "") -> HttpResponse:
    if {".", ".."} & set(path.split("/")):
        raise Http404
    if request.method == "POST" and path not in _READS_BY_POST:
        return HttpResponse("Flower is read-only here.", status=405, content_type="text/plain")
    given = {name: request.headers.get(name) for name in _REQUEST_HEADERS}
    sent = {name.encode(): value.encode("latin-1") for name, value in given.items() if value}
    try:
        if path == "broker":
            _find_new_workers()
        # Not built by the client, which would add the cookies that Flower set for someone else.
        passed = httpx.Request(
            request.method or "GET",
            settings.MRJOBS_FLOWER_URL + request.get_full_path(),
            headers=sent,
            content=request.body,
        )
        reply = _client().send(passed, auth=settings.MRJOBS_FLOWER_AUTH)
    except (httpx.HTTPError, httpx.InvalidURL):
        context = {
            "title": "Flower is not answering",
            "text": "It may still be starting. Jobs do not depend on it.",
        }
        return render(request, "dashboard/problem.html", context, status=503)
    headers = {name: reply.headers[name] for name in _RESPONSE_HEADERS if name in reply.headers}
    return HttpResponse(reply.content, status=reply.status_code, headers=headers)


def _find_new_workers() -> None:
    """Left alone, Flower lists only the queues of the workers that it found when it started."""
    address = f"{settings.MRJOBS_FLOWER_URL}{reverse('flower')}api/workers?refresh=1"
    _client().send(httpx.Request("GET", address), auth=settings.MRJOBS_FLOWER_AUTH)


@cache
def _client() -> httpx.Client:
    return httpx.Client(timeout=_TIMEOUT_SECONDS, trust_env=False)
