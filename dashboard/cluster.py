"""What nodes ask of the server by HTTP: joining, uploads, large messages and result parts."""

import hmac
from collections.abc import Callable
from functools import partial, wraps
from urllib.parse import urlsplit

import msgspec
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from mrjobs.errors import UsageError
from mrjobs.jobs import nodes, results, store
from mrjobs.jobs.submission import Conflict
from mrjobs.limits import MB
from mrjobs.protocol.messages import Join, Welcome

View = Callable[..., HttpResponseBase]

_THIS_HOST = ("127.0.0.1", "localhost", "::1", "0.0.0.0", "::")


def _refusal(reason: object, status: int) -> HttpResponse:
    return HttpResponse(str(reason), status=status, content_type="text/plain; charset=utf-8")


def _guarded(check: Callable[[str], None]) -> Callable[[View], View]:
    """Pass the bearer token to `check` before anything is read, and refuse in plain text."""

    def decorate(view: View) -> View:
        @csrf_exempt
        @wraps(view)
        def guarded(request: HttpRequest, **arguments: str) -> HttpResponseBase:
            try:
                check(request.headers.get("Authorization", "").removeprefix("Bearer "))
                return view(request, **arguments)
            except PermissionDenied as error:
                return _refusal(error, 403)
            except Conflict as error:
                return _refusal(error, 409)
            except (UsageError, msgspec.DecodeError) as error:
                return _refusal(error, 400)

        return guarded

    return decorate


def _check_cluster_key(key: str) -> None:
    if not hmac.compare_digest(key.encode(), settings.MRJOBS_CLUSTER_KEY.encode()):
        raise PermissionDenied("only a node of this cluster may call this")


@_guarded(nodes.check_token)
@require_POST
def join(request: HttpRequest) -> HttpResponse:
    node = nodes.join(msgspec.msgpack.decode(request.body, type=Join))
    welcome = Welcome(node.incarnation, _broker_url(request), settings.MRJOBS_CLUSTER_KEY)
    return HttpResponse(msgspec.msgpack.encode(welcome), content_type="application/msgpack")


def _broker_url(request: HttpRequest) -> str:
    """The broker as the node can reach it: if it is on this host, by the name the node used."""
    url = urlsplit(str(settings.MRJOBS_NODE_BROKER_URL))
    if url.hostname not in _THIS_HOST:
        return str(settings.MRJOBS_NODE_BROKER_URL)
    host = urlsplit(f"//{request.get_host()}").hostname or ""
    credentials, at, _ = url.netloc.rpartition("@")
    address = f"[{host}]" if ":" in host else host
    return url._replace(netloc=f"{credentials}{at}{address}:{url.port or 6379}").geturl()


def _serve(kept: store.ContentStore, digest: str) -> HttpResponseBase:
    try:
        return FileResponse(kept.path(digest).open("rb"))
    except FileNotFoundError:
        return _refusal(f"the server has no {digest} among its {kept.name}", 404)


@_guarded(_check_cluster_key)
@require_GET
def upload(request: HttpRequest, digest: str) -> HttpResponseBase:
    return _serve(store.uploads, digest)


@_guarded(_check_cluster_key)
@require_http_methods(["GET", "PUT"])
def parcel(request: HttpRequest, digest: str) -> HttpResponseBase:
    if request.method == "GET":
        return _serve(store.parcels, digest)
    if store.parcels.put(request.read()) != digest:
        raise UsageError("the parcel does not match its digest")
    return HttpResponse(status=204)


@_guarded(_check_cluster_key)
@require_http_methods(["PUT"])
def result_part(request: HttpRequest, job: str, attempt: str) -> HttpResponse:
    chunks = iter(partial(request.read, MB), b"")
    try:
        results.receive_part(job, attempt, chunks, request.headers.get("X-Checksum", ""))
    except Conflict as error:
        return _refusal(error, 410)
    except OSError as error:
        return _refusal(f"the server could not store the result: {error.strerror}", 507)
    return HttpResponse(status=204)


urlpatterns = [
    path("join", join),
    path("uploads/<slug:digest>", upload),
    path("parcels/<slug:digest>", parcel),
    path("results/<slug:job>/<slug:attempt>", result_part),
]
