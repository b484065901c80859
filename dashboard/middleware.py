"""Refuses an oversized form by its stated length, before Django spools its files to disk."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from mrjobs import limits

Handler = Callable[[HttpRequest], HttpResponse]

# The API and the nodes' endpoints authenticate first, and have limits of their own.
_NOT_FORMS = ("/api/", "/cluster/")


def limit_forms(get_response: Handler) -> Handler:
    def respond(request: HttpRequest) -> HttpResponse:
        length = request.headers.get("Content-Length", "")
        if length.isdecimal() and not request.path.startswith(_NOT_FORMS):
            limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
            limit += limits.UPLOAD_BYTES if request.user.is_authenticated else 0
            if int(length[:20]) > limit:
                problem = f"A job may ship {limits.UPLOAD_BYTES // limits.MB} MB of files in all."
                return HttpResponse(problem, status=413, content_type="text/plain")
        return get_response(request)

    return respond
