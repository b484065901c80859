"""Every address of the API, as nobody and as somebody else."""

import pytest
from django.urls import reverse
from rest_framework.test import APIClient

from dashboard.api.urls import urlpatterns
from mrjobs.jobs import nodes
from mrjobs.jobs.models import Job, Node
from mrjobs.protocol.messages import Join, NodeInfo
from mrjobs.version import __version__

NAMED = [route for route in urlpatterns if route.name]
OF_A_JOB = [route for route in NAMED if "job_id" in route.pattern.regex.groupindex]


def requests_to(route, job):
    values = {"job_id": job, "suffix": "csv", "digest": "0" * 64, "token_id": 1}
    given = {name: values.get(name, "a") for name in route.pattern.regex.groupindex}
    address = reverse(f"api:{route.name}", kwargs=given)
    view = route.callback.view_class
    return [(method, address) for method in ("get", "post", "delete") if hasattr(view, method)]


def test_nothing_is_served_without_signing_in(job):
    for route in NAMED:
        for method, address in requests_to(route, job):
            status = getattr(APIClient(), method)(address).status_code
            assert status == (302 if route.name == "docs" else 401), (method, address)


def test_anothers_job_is_as_absent_as_none(job, outsider):
    assert len(OF_A_JOB) > 10
    for route in OF_A_JOB:
        for method, address in requests_to(route, job):
            response = getattr(outsider, method)(address)
            assert response.status_code == 404, (method, address)
            assert response.json() == {"detail": f"there is no job {job}"}
    assert outsider.get("/api/jobs/?owner=owner").json()["results"] == []
    assert Job.objects.get().state == "queued"


def test_staff_see_every_job(job, staff):
    assert staff.get(f"/api/jobs/{job}/").json()["owner"] == "owner"
    assert staff.get("/api/jobs/").json()["count"] == 1


def test_a_session_reads_freely_but_writes_only_with_the_csrf_token(job, owner):
    owner.credentials()
    owner.force_login(owner.user)
    assert owner.get(f"/api/jobs/{job}/").status_code == 200
    for address in (f"/api/jobs/{job}/cancel/", f"/api/jobs/{job}/cancel"):
        assert owner.post(address).status_code == 403
    assert Job.objects.get().state == "queued"


@pytest.fixture
def node(db):
    nodes.join(Join(NodeInfo(name="web1.example.com", slots=2), __version__, "identity"))
    Node.objects.update(state="online")
    return "/api/nodes/web1.example.com/"


def test_everyone_sees_nodes_and_only_staff_change_them(node, owner, staff):
    assert [each["slots"] for each in owner.get("/api/nodes/").json()["results"]] == [2]
    assert (owner.post(f"{node}drain/").status_code, owner.delete(node).status_code) == (403, 403)
    assert staff.post(f"{node}drain/").json()["state"] == "draining"
    assert staff.delete(node).status_code == 204
    assert staff.get(node).status_code == 404


def test_superusers_make_join_tokens_and_staff_list_and_revoke_them(owner, staff, administrator):
    assert staff.post("/api/join-tokens/").status_code == 403
    made = administrator.post("/api/join-tokens/").json()
    nodes.check_token(made["token"])
    one = f"/api/join-tokens/{made['prefix']}/"
    refused = owner.get("/api/join-tokens/"), owner.post("/api/join-tokens/"), owner.delete(one)
    assert [response.status_code for response in refused] == [403] * 3
    assert staff.delete(one).status_code == 204
    [listed] = staff.get("/api/join-tokens/").json()["results"]
    assert listed["revoked_at"] and "token" not in listed


def test_an_unknown_address_answers_in_json(owner):
    response = owner.get("/api/nothing/here")
    assert response.status_code == 404 and "/api/docs/" in response.json()["detail"]


def test_health_names_the_parts_that_are_down(client, db):
    response = client.get("/healthz")
    assert response.status_code == 503
    assert response.json().items() >= {"ok": False, "database": True, "broker": False}.items()
