"""The namespace: its folders, one file, and what some patterns match."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from dashboard import previews
from dashboard.forms.options import lines_of
from dashboard.views.common import as_sentence, page_number, paged, query, signed_in
from mrjobs.errors import MrjobsError, UsageError
from mrjobs.jobs import inquiry
from mrjobs.jobs.models import Node
from mrjobs.storage.names import is_within

_NAMES_LISTED = 5000
_PAGE_SIZE = 100
_MATCHES_SHOWN = 5


@signed_in
@require_safe
def folder(request: HttpRequest) -> HttpResponse:
    path = query(request, "path").strip("/")

    def listing() -> dict[str, Any]:
        items = inquiry.browse(path, _NAMES_LISTED)
        page = paged(items, page_number(request), _PAGE_SIZE)
        return {"page": page, "cut_at": _NAMES_LISTED if len(items) >= _NAMES_LISTED else 0}

    context = _place(path) | _asked(listing) | {"offline": _offline_holders(path)}
    return render(request, "dashboard/folder.html", context)


@signed_in
@require_safe
def file(request: HttpRequest) -> HttpResponse:
    path = query(request, "path").strip("/")
    context = _place(path)

    def details() -> dict[str, Any]:
        view = inquiry.list_dataset([context["pattern"]])
        found = next((file for file in view.files if file.path == path), None)
        if found is None:
            raise UsageError(f"{path} is not a file on any node that is online")
        context.update(file=found, notes=view.notes)
        return {"preview": previews.preview(found)}

    outcome = _asked(details)
    return render(request, "dashboard/file.html", context | outcome)


@signed_in
@require_POST
def matches(request: HttpRequest) -> HttpResponse:
    """Under the dataset field, as one types. By POST, since the patterns may be many."""
    patterns = lines_of(request.POST.get("datasets", ""))

    def matched() -> dict[str, Any]:
        if not patterns:
            return {"roots": inquiry.browse("")[:_PAGE_SIZE]}
        view = inquiry.list_dataset(patterns)
        return {
            "view": view,
            "first": view.files[:_MATCHES_SHOWN],
            "more": max(len(view.files) - _MATCHES_SHOWN, 0),
            "hosts": sorted(view.bytes_by_node.items()),
        }

    return render(request, "dashboard/new/matches.html", _asked(matched))


def _offline_holders(path: str) -> list[str]:
    def concerns(root: str) -> bool:
        return not path or is_within(path, root) or is_within(root, path)

    offline = Node.objects.filter(state=Node.State.OFFLINE)
    return [node.name for node in offline if any(concerns(root.name) for root in node.info.roots)]


def _asked(question: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    try:
        return question()
    except MrjobsError as error:
        return {"problem": as_sentence(error)}


def _place(path: str) -> dict[str, Any]:
    names = path.split("/") if path else []
    paths = accumulate(names, lambda parent, name: f"{parent}/{name}")
    crumbs = list(zip(names, paths, strict=True))
    return {"path": path, "pattern": previews.as_pattern(path), "crumbs": crumbs}
