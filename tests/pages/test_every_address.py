"""Walks the site's whole list of addresses, so that a new one cannot be left open by mistake."""

import re

import pytest
from django.apps import apps
from django.contrib.admindocs.views import extract_views_from_urlpatterns, simplify_regex
from django.test import Client
from django.urls import get_resolver, resolve

from dashboard import accounts
from mrjobs.jobs import nodes
from mrjobs.jobs.models import BadRecord, JobEvent
from tests.pages.records import SCRIPT, store_attempt, store_job, store_node

SECRET = "quarterly-figures"
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
PUBLIC = {
    "/sign-in/",
    "/sign-in/<code>/",
    "/sign-out/",
    "/healthz",
    "/admin/login/",
    "/admin/logout/",
}
FOR_STAFF = ("/admin/", "/flower/", "/cluster/", "/nodes/<", "/nodes/token/", "/api/join-tokens/")
WATCHED = ("jobs.Job", "jobs.Task", "jobs.Attempt", "jobs.Node", "jobs.JoinToken", "auth.User")


@pytest.fixture(params=["running", "failed"])
def addresses(request, owner) -> dict[str, str]:
    """Every route, filled in with things that are the owner's."""
    job = store_job(
        owner, request.param, name=SECRET, dataset=f"logs/{SECRET}", script=f"#{SECRET}\n{SCRIPT}"
    )
    attempt = store_attempt(job, state=request.param, label=SECRET, log=SECRET)
    JobEvent.objects.create(job=job, text=SECRET)
    BadRecord.objects.create(job=job, path=SECRET, line=1, text=SECRET, message=SECRET)
    token, _ = accounts.issue_token(owner.user, SECRET)
    nodes.issue_token(SECRET)
    parts = {
        **dict.fromkeys(("job_id", "job", "object_id"), job.id),
        **dict.fromkeys(("attempt_id", "attempt"), attempt.id),
        "digest": job.spec.script.digest,
        "name": store_node(state="offline").name,
        "prefix": token.prefix,
        "token_id": token.id,
        "id": owner.user.id,
        "content_type_id": 1,
        "app_label": "jobs",
        "suffix": "csv",
        **dict.fromkeys(("code", "path", "url"), "x"),
    }
    found = extract_views_from_urlpatterns(get_resolver().url_patterns)
    routes = {re.sub(r"<\w+:", "<", simplify_regex(regex)) for _, regex, _, _ in found}
    filled = {
        route: re.sub(r"<(\w+)>", lambda part: str(parts[part[1]]), route).replace("\\", "")
        for route in sorted(routes)
    }
    for address in filled.values():
        resolve(address)  # Or its 404 would prove nothing.
    assert {"/", "/api/jobs/", "/cluster/join", "/admin/jobs/job/", "/flower/"} <= routes
    return filled


def stored() -> list:
    models = (*WATCHED, "dashboard.ApiToken")
    rows = [apps.get_model(model).objects.order_by("pk").values() for model in models]
    return [row for found in rows for row in found if row.get("user_id", 0) != _outsider_id()]


def _outsider_id():
    return apps.get_model("auth.User").objects.filter(username="outsider").values("id").get()["id"]


def is_refusal(response) -> bool:
    to_sign_in = response.get("Location", "").startswith(("/sign-in/", "/admin/login/"))
    return to_sign_in or response.status_code in (401, 403, 405)


def test_an_anonymous_visitor_gets_nothing(addresses, outsider):
    before = stored()
    for route, address in addresses.items():
        for method in METHODS:
            response = Client().generic(method, address)
            assert SECRET.encode() not in response.getvalue(), (method, route)
            assert route in PUBLIC or is_refusal(response), (method, route, response.status_code)
    assert stored() == before


def test_another_user_gets_nothing_of_the_owner_or_of_staff(addresses, outsider):
    before = stored()
    for route, address in addresses.items():
        for method in METHODS if "logout" not in route and route != "/sign-out/" else ():
            response = outsider.generic(method, address)
            status = response.status_code
            assert status < 500 or route == "/healthz", (method, route)
            assert SECRET.encode() not in response.getvalue(), (method, route)
            if route.startswith(FOR_STAFF) and route not in PUBLIC:
                assert is_refusal(response), (method, route, status)
            elif re.search("<job_id>|<token_id>|<prefix>", route):
                assert status in (404, 405), (method, route, status)
    assert outsider.get("/account/").status_code == 200  # Signed in throughout.
    assert stored() == before


def test_the_same_addresses_do_show_the_owner_their_job(addresses, owner):
    showing = {r for r, a in addresses.items() if SECRET.encode() in owner.get(a).getvalue()}
    assert {"/", "/jobs/<job_id>/", "/api/jobs/<job_id>/", "/account/"} <= showing


def test_a_form_posted_from_another_site_is_refused(addresses, administrator):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(administrator.user)
    for route, address in addresses.items():
        if not route.startswith(("/flower/", "/cluster/")):  # Read-only; and no use for a cookie.
            assert browser.post(address).status_code in (403, 404, 405), route
