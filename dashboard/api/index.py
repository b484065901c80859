"""The API's front door, and the answer to an address that is not one of its own."""

from typing import Any

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.urls import resolve, reverse
from django.views.decorators.csrf import csrf_exempt
from msgspec import Struct
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.base import Endpoint
from dashboard.api.schema import describe
from mrjobs.jobs.submission import may_run_scripts
from mrjobs.version import __version__

_LINKS = ("jobs", "datasets", "nodes", "builtins", "tokens", "schema", "docs")


class Welcome(Struct):
    version: str
    user: str
    may_run_scripts: bool
    links: dict[str, str]


class Index(Endpoint):
    @describe("get_index", Welcome, tag="server")
    def get(self, request: Request) -> Response:
        """The server's version, who you are, and where to go next."""
        links = {name: request.build_absolute_uri(reverse(f"api:{name}")) for name in _LINKS}
        user = self.user
        return Response(Welcome(__version__, user.get_username(), may_run_scripts(user), links))


@csrf_exempt  # The view that it passes a request to makes its own check.
def unknown(request: HttpRequest, **ignored: Any) -> HttpResponseBase:
    """Forgive a missing final slash, since a redirect would lose a POST's body."""
    match = resolve(f"{request.path_info}/")
    if match.func is not unknown:
        response: HttpResponseBase = match.func(request, *match.args, **match.kwargs)
        return response
    return JsonResponse({"detail": "there is no such address; see /api/docs/"}, status=404)
