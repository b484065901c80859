"""The health check, for load balancers and supervisors. It needs no sign-in."""

from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from mrjobs.jobs import health


@never_cache
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    parts = health.check()
    healthy = all(parts.values())
    return JsonResponse({"ok": healthy, **parts}, status=200 if healthy else 503)
