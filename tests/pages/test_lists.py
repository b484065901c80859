"""The jobs and nodes pages, and what every page costs."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmarks.pages import addresses, seed
from mrjobs.jobs import nodes
from mrjobs.jobs.models import JoinToken, Node
from tests.pages.records import store_job, store_node, words


def names(browser, query=""):
    return {job.name for job, _ in browser.get(f"/?{query}").context["rows"]}


def test_jobs_are_searched_and_filtered_within_what_one_may_see(owner, outsider, staff):
    nightly = store_job(owner, name="Nightly", dataset="logs/web")
    store_job(owner, "failed", name="census", dataset="people/*.csv")
    store_job(outsider, name="theirs", script="wordcount")
    assert names(owner) == {"Nightly", "census"}
    assert names(owner, "q=night") == names(owner, f"q={nightly.id[:8]}") == {"Nightly"}
    assert names(owner, "q=people/") == names(owner, "state=failed") == {"census"}
    assert names(owner, "q=theirs") == names(staff, "mine=on") == set()
    assert names(staff) == {"Nightly", "census", "theirs"}


def test_paging_shows_each_job_once(owner):
    seed(owner.user, jobs=44, tasks=1)
    first, second = (owner.get(f"/?page={number}").context["page"] for number in (1, 2))
    assert (first.has_next, second.has_next) == (True, False)
    assert len({job.id for job in [*first.rows, *second.rows]}) == second.last == 45


@pytest.mark.parametrize("query", ["page=0", "page=x", "page=" + "9" * 30, "page=99", "q=%00"])
def test_a_strange_query_is_no_error(owner, query):
    job = store_job(owner)
    for address in ("/", "/nodes/", f"/jobs/{job.id}/", f"/jobs/{job.id}/attempts/"):
        assert owner.get(f"{address}?{query}").status_code == 200


def test_empty_pages_say_what_to_do(owner):
    assert "Write your first job" in words(owner.get("/"))
    assert "mrjobs node --join http://testserver" in words(owner.get("/nodes/"))
    assert "--root logs=" in words(owner.get("/datasets/"))


def test_a_folder_names_the_offline_nodes_that_may_hold_more_of_it(owner):
    store_node("web2", "offline")
    assert "offline: what web2 may hold" in words(owner.get("/datasets/?path=logs/2027"))
    assert "web2" not in words(owner.get("/datasets/?path=other"))


def test_only_a_superuser_makes_a_join_token(staff, administrator):
    assert "Make a join token" not in staff.get("/nodes/").text
    assert staff.post("/nodes/token/").status_code == 403
    assert staff.post("/admin/jobs/jointoken/add/").status_code == 403
    assert not JoinToken.objects.exists()
    assert "Make a join token" in administrator.get("/nodes/").text
    nodes.check_token(re.search(r"--token (\w+)", administrator.post("/nodes/token/").text)[1])


def test_staff_drain_and_forget_nodes(staff):
    store_node(note="low on disk")
    assert "low on disk" in words(staff.get("/nodes/"))
    staff.post("/nodes/a/drain/")
    assert Node.objects.get().drain_requested
    staff.post("/nodes/a/forget/")
    assert not Node.objects.exists()


def test_the_number_of_queries_does_not_grow_with_what_is_stored(administrator):
    def queries(job):
        counts = []
        for address in addresses(job):
            administrator.get(address)  # Fills the caches that live as long as the process.
            with CaptureQueriesContext(connection) as captured:
                assert administrator.get(address).status_code == 200, address
            counts.append(len(captured))
        return counts

    few = queries(seed(administrator.user, jobs=1, tasks=2, nodes=1))
    many = queries(seed(administrator.user, jobs=70, tasks=900, nodes=9))
    assert all(more <= fewer for more, fewer in zip(many, few, strict=True)), (many, few)
    assert max(many) <= 15
