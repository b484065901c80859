"""The cluster's hosts. Everyone may look; staff drain and forget them, superusers add them."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from dashboard.views.common import (
    is_partial,
    page_number,
    paged,
    refusal_as_message,
    signed_in,
    staff_only,
    user_of,
)
from mrjobs.jobs import health
from mrjobs.jobs import nodes as membership
from mrjobs.jobs.models import Node

_PAGE_SIZE = 100


@signed_in
@require_safe
def nodes(request: HttpRequest) -> HttpResponse:
    return _page(request)


@staff_only
@require_POST
def create_join_token(request: HttpRequest) -> HttpResponse:
    if not user_of(request).is_superuser:  # The token is worth the cluster's key.
        raise PermissionDenied("Only a superuser may make a join token.")
    return _page(request, membership.issue_token(f"made by {request.user.get_username()}"))


@staff_only
@require_POST
def drain(request: HttpRequest, name: str) -> HttpResponse:
    with refusal_as_message(request):
        membership.drain(get_object_or_404(Node, name=name))
        messages.success(request, f"{name} will finish its tasks and stop.")
    return redirect("nodes")


@staff_only
@require_POST
def forget(request: HttpRequest, name: str) -> HttpResponse:
    membership.forget(get_object_or_404(Node, name=name))
    messages.success(request, f"Jobs no longer expect {name} or its files.")
    return redirect("nodes")


def _page(request: HttpRequest, token: str = "") -> HttpResponse:
    rows = [(node, node.info, node.vitals) for node in Node.objects.all()]
    live = [(node, info) for node, info, _ in rows if node.state != Node.State.OFFLINE]
    context = {
        "page": paged(rows, page_number(request), _PAGE_SIZE),
        "total": len(rows),
        "online": len(live),
        "slots": sum(info.slots for _, info in live),
        "busy": sum(node.running for node, _ in live),
        "stale": not health.coordinator_is_alive(),
        "server": request.build_absolute_uri("/").rstrip("/"),
        "loopback": request.get_host().startswith(("127.", "localhost", "[::1]")),
        "token": token,
    }
    template = "dashboard/parts/nodes.html" if is_partial(request) else "dashboard/nodes.html"
    return render(request, template, context)
