import csv
import io
import json
import threading

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard.api import base
from mrjobs.jobs.models import Attempt, BadRecord, Job, JobEvent, Task


def add_children(job, numbers):
    for index in numbers:
        task = Task.objects.create(
            id=f"{job}-0-{index}", job_id=job, stage=0, index=index, kind="map"
        )
        Attempt.objects.create(
            id=f"attempt-{index}", task=task, job_id=job, stage=0, number=1, incarnation=1, slot=0,
            node="ab"[index % 2], started_at=timezone.now(), log="printed",
        )  # fmt: skip
        BadRecord.objects.create(job_id=job, path="data/a", line=index, text="x", message="bad")


def test_status_has_the_promised_fields(owner, job):
    promised = {"state": "queued", "error": None, "counters": {}, "skipped_records": 0}
    promised |= dict.fromkeys(("input_bytes", "local_bytes", "reused_bytes"), 0)
    assert owner.get(f"/api/jobs/{job}/").json().items() >= promised.items()


def test_jobs_are_filtered_and_paged_newest_first(owner):
    first, second, third = (owner.submit(name=name) for name in ("Daily", "weekly", "daily too"))
    owner.post(f"/api/jobs/{second}/cancel/")

    def found(query):
        return [job["id"] for job in owner.get(f"/api/jobs/?{query}").json()["results"]]

    assert found("search=daily") == [third, first]
    assert found(f"search={first}") == found(f"search={first[:8]}") == [first]
    assert found("search=WordCo") == found("program=wordcount") != []
    assert found("state=cancelled&state=failed") == [second]
    assert found("since=2999-01-01T00:00Z") == []
    page = owner.get("/api/jobs/?limit=2").json()
    assert (page["count"], len(page["results"])) == (3, 2)
    assert [job["id"] for job in owner.get(page["next"]).json()["results"]] == [first]
    assert owner.get("/api/jobs/?state=done").json()["field"] == "state"


def test_attempts_are_filtered(owner, job):
    add_children(job, range(5))
    on_b = owner.get(f"/api/jobs/{job}/attempts/?node=b").json()["results"]
    assert [(each["index"], each["queue"]) for each in on_b] == [(1, "node.b"), (3, "node.b")]


@pytest.mark.parametrize("path", ["", "{}/tasks/", "{}/attempts/", "{}/bad-records/", "{}/logs/"])
def test_a_longer_list_takes_no_more_queries(owner, job, path):
    def cost():
        with CaptureQueriesContext(connection) as queries:
            size = len(owner.get(f"/api/jobs/{path.format(job)}").content)
        return len(queries), size

    add_children(job, [0])
    few_queries, short = cost()
    add_children(job, range(1, 10))
    for _ in range(9):
        owner.submit()
    more_queries, long = cost()
    assert more_queries == few_queries <= 4
    assert long > 5 * short


def test_cancel_retry_and_delete_fit_only_some_states(owner, job):
    address = f"/api/jobs/{job}/"
    assert owner.post(f"{address}retry/").status_code == 409
    assert owner.delete(address).status_code == 409
    assert owner.post(f"{address}cancel/").json()["error"] == "cancelled by owner"
    assert owner.get(f"{address}result.csv").status_code == 409
    assert owner.post(f"{address}retry/").json()["state"] == "queued"
    owner.post(f"{address}cancel/")
    assert owner.delete(address).status_code == 204
    assert not Job.objects.exists()


def test_a_script_is_not_retried_once_the_permission_is_gone(owner):
    job = owner.submit(builtin=None, script="reducer = None")
    owner.post(f"/api/jobs/{job}/cancel/")
    owner.user.user_permissions.clear()
    assert owner.post(f"/api/jobs/{job}/retry/").status_code == 403


def test_waiting_ends_when_the_time_is_up(owner, job):
    status = owner.get(f"/api/jobs/{job}/?wait=0.01").json()
    assert status["state"] == "queued"
    for wrong in ("-1", "nan", "soon"):
        assert owner.get(f"/api/jobs/{job}/?wait={wrong}").json()["field"] == "wait"


def test_waiters_cannot_take_every_thread(owner, job, monkeypatch):
    monkeypatch.setattr(base, "_waiting_room", threading.Semaphore(0))
    monkeypatch.setattr(base.lifecycle, "wait", lambda *_: pytest.fail("it waited"))
    assert owner.get(f"/api/jobs/{job}/?wait=60").json()["state"] == "queued"


def test_logs_are_harmless_on_a_terminal(owner, job):
    JobEvent.objects.create(job_id=job, text="\x1b]0;title\x07 \x9b é <b>")
    response = owner.get(f"/api/jobs/{job}/logs/")
    assert response.content.decode().endswith("\\x1b]0;title\\x07 \\x9b é <b>\n")
    assert response["Content-Type"].startswith("text/plain")
    assert response["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_a_bad_record_is_never_a_formula_unless_asked(owner, job, text):
    BadRecord.objects.create(job_id=job, path="data/a", line=1, text=text, message="bad")

    def download(suffix):
        address = f"/api/jobs/{job}/bad-records.{suffix}"
        return owner.get(address, headers={"Accept": "text/csv"}).content.decode()

    assert next(csv.DictReader(io.StringIO(download("csv"))))["text"] == f"'{text}"
    assert next(csv.DictReader(io.StringIO(download("csv?exact=true"))))["text"] == text
    assert json.loads(download("jsonl"))["text"] == text


def test_only_a_jobs_own_uploads_are_served(owner):
    jobs = [owner.submit(builtin=None, script=text) for text in ("one = 1", "two = 2")]
    digest = owner.get(f"/api/jobs/{jobs[0]}/spec/").json()["script"]["digest"]
    assert owner.get(f"/api/jobs/{jobs[0]}/uploads/{digest}/").getvalue() == b"one = 1"
    assert owner.get(f"/api/jobs/{jobs[1]}/uploads/{digest}/").status_code == 404
