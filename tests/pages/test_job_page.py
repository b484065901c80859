import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.insight import history, timeline
from dashboard.insight.attempts import failed_first
from dashboard.insight.effort import measure
from mrjobs.jobs.models import Attempt, BadRecord, Job, JobEvent
from mrjobs.jobs.models.fields import encode
from mrjobs.protocol.results import Phase, ResultManifest, ResultPart
from mrjobs.protocol.work import Failure, HotKey, Outcome
from tests.pages.records import MB, store_attempt, store_job, store_node, words

MARKUP = '"><img src=x onerror=alert(1)>'


@pytest.fixture(params=["read whole", "read in periods"])
def either_way(request, monkeypatch):
    if request.param == "read in periods":
        monkeypatch.setattr(history, "FEW_ATTEMPTS", 0)


def page(browser, job, rest=""):
    response = browser.get(f"/jobs/{job.id}/{rest}")
    assert response.status_code == 200
    return response


def test_a_failure_shows_the_line_of_the_script_and_the_record(owner):
    failure = Failure(
        "script", "ZeroDivisionError", "Traceback…", 2, path="logs/a.log", line=1234, record="GET /"
    )
    response = page(owner, store_job(owner, "failed", failure=failure))
    assert "Line 2 of job.py failed. ZeroDivisionError" in words(response)
    assert "While reading logs/a.log, line 1,234: GET /" in words(response)
    assert re.search(r'class="culprit">    emit\(line, 1 / len\(line\)\)', response.text)
    assert "--max-bad-records" in words(response)


def test_a_running_job_says_how_far_it_is_and_why_tasks_wait(owner):
    phases = (Phase("map", 8, 8, 0, 1.0), Phase("reduce + map 2", 4, 1, 2, 0.4), Phase("reduce 2"))
    summary = {"phases": phases, "seconds_left": 95, "waiting": "every slot is busy"}
    response = page(owner, store_job(owner, "running", summary=summary))
    assert "Running reduce + map 2: 1 of 4 tasks done, about 1 min 35 s left." in words(response)
    assert "very slot is busy" in words(response)
    assert "reduce 2 not started" in words(response)
    assert "data-poll" in response.text


def test_an_ended_job_is_not_polled(owner):
    job = store_job(owner, "cancelled")
    assert "data-poll" not in page(owner, job).text
    assert owner.get(f"/jobs/{job.id}/", headers={"HX-Request": "true"}).status_code == 286


def test_a_job_that_mostly_waited_says_so(owner):
    job = store_job(owner)
    store_attempt(job, 95, 2)
    assert "Its tasks ran for only 2.0 s in all." in words(page(owner, job))


def test_a_silent_coordinator_is_named(owner, settings):
    settings.MRJOBS_LEASE_SECONDS = 0
    assert "coordinator is not answering" in words(page(owner, store_job(owner, "queued")))


def even(job, node="a", seconds=10, count=8, **fields):
    for index in range(count):
        store_attempt(job, index * seconds, seconds, node=node, **fields)


def with_long_reduce(values):
    def arrange(job):
        outcome = Outcome(records_in=1000, hot_key=HotKey("'the'", values))
        store_attempt(job, 10, 80, stage=1, outcome=outcome)
        store_attempt(job, 10, 2, stage=1, slot=1)

    return arrange


@pytest.mark.parametrize(
    ("arrange", "finding"),
    [
        (with_long_reduce(900), "The hot key 'the' has 900 values. Its reduce task took 1 min 20"),
        (with_long_reduce(20), "No key stands out"),
        (lambda job: even(job, "b", 25, 4), "The node b is slow"),
        (
            lambda job: even(job, "b", 25, 4, local_bytes=0, remote_bytes=MB),
            "4.0 MB of input (33%) was read over the network",
        ),
        (
            lambda job: store_attempt(job, 0, 90, slot=1, label="logs/big.gz"),
            "against 10 s for the others: logs/big.gz, on a. A compressed file cannot be split.",
        ),
        (
            lambda job: store_attempt(job, node="b", state="lost"),
            "1 attempt failed or went missing",
        ),
        (lambda job: even(job, "b"), "No single key, task or node stands out."),
    ],
)
@pytest.mark.usefixtures("either_way")
def test_the_verdict_names_what_took_the_time_and_nothing_else(owner, arrange, finding):
    job = store_job(owner)
    even(job)
    arrange(job)
    response = page(owner, job)
    assert finding in words(response)
    assert len(response.context["verdict"].findings) == 1


def test_what_the_result_lacks_is_stated_beside_it(owner):
    summary = {
        "skipped_records": 3,
        "missed": ("logs/web2/access.log",),
        "unmatched_hosts": ("worker9",),
        "reused_bytes": 5 * MB,
    }
    job = store_job(owner, summary=summary)
    BadRecord.objects.create(job=job, path="logs/a", line=7, text="x;y", message="no comma")
    text = words(page(owner, job))
    assert "3 bad records were set aside, and are not in this result" in text
    assert "logs/web2/access.log" in text
    assert "No node matches the HDFS host worker9" in text
    assert "5.0 MB had not changed" in text
    assert "logs/a, line 7 x;y no comma" in words(page(owner, job, "bad-records/"))
    assert "3 bad records input missing" in words(owner.get("/"))


def test_a_result_gone_from_the_disk_is_an_error_and_not_an_empty_table(owner):
    job = store_job(owner)
    Job.objects.update(result_data=encode(ResultManifest(parts=(ResultPart("gone", 3, (0,)),))))
    assert "missing from the server's disk" in words(page(owner, job))


def test_attempts_come_failed_first_and_only_staff_are_sent_to_flower(owner, staff):
    job = store_job(owner, "running")
    for start, state in enumerate(["succeeded", "running", "lost", "failed"]):
        last = store_attempt(job, start, state=state)
    response = page(owner, job, "attempts/")
    states = [attempt.state for attempt in response.context["attempts"].rows]
    assert states == ["failed", "lost", "running", "succeeded"]
    assert "anode.a holds its input" in words(response)
    assert "/flower/" not in response.text
    assert f"/flower/task/{last.id}" in page(staff, job).text
    assert len(page(owner, job, "attempts/?state=lost").context["attempts"].rows) == 1


@pytest.mark.usefixtures("either_way")
def test_the_timeline_places_attempts_by_node_slot_and_time(owner):
    job = store_job(owner, "running")
    store_attempt(job, 25, 50, node="a", slot=1)
    store_attempt(job, 50, node="b", state="running")
    effort = measure(job)
    lanes = {(lane.node, lane.slot): lane.html for lane in timeline.draw(job, effort).lanes}
    places = {
        lane: [round(float(number) / 5) * 5 for number in re.findall(r":([\d.]+)%", html)]
        for lane, html in lanes.items()
    }
    assert places == {("a", 0): [], ("a", 1): [25, 50], ("b", 0): [50, 50]}
    assert "live" in lanes["b", 0]


@pytest.mark.usefixtures("either_way")
def test_after_a_retry_the_timeline_shows_the_new_run(owner):
    job = store_job(owner)
    store_attempt(job, 0, 10, state="failed")
    Job.objects.update(run=2)
    assert page(owner, job).context["timeline"] is None
    store_attempt(job, 90, 10, run=2)
    (lane,) = page(owner, job).context["timeline"].lanes
    assert re.fullmatch(r'<a class="stage-0" .*left:0\.0\d%;width:(100|99\.9).*', lane.html)


@pytest.mark.usefixtures("either_way")
def test_a_crowded_timeline_merges_bars_but_hides_no_failure(owner, monkeypatch):
    monkeypatch.setattr(timeline, "MAX_BARS", 10)
    job = store_job(owner)
    even(job, seconds=1, count=100)
    store_attempt(job, 41, 0.01, state="failed")
    (lane,) = timeline.draw(job, measure(job)).lanes
    assert len(lane.bars) <= 12
    assert sum(map(int, re.findall(r"(\d+) succeeded", lane.html))) >= 99
    assert "trouble" in lane.bars[-1]


def test_every_page_of_attempts_goes_on_where_the_last_ended(owner):
    job = store_job(owner, "running")
    states = ["succeeded", "failed", "cancelled", "succeeded", "running", "failed", "succeeded"]
    made = [store_attempt(job, start, state=state) for start, state in enumerate(states)]
    wanted = [made[index] for index in (1, 5, 4, 0, 3, 6, 2)]
    for offset in range(len(made) + 2):
        assert failed_first(job.attempts.all(), offset, 3) == wanted[offset : offset + 3]


@pytest.mark.usefixtures("either_way")
def test_the_page_follows_attempts_that_change_long_after_they_started(owner):
    job = store_job(owner, "running")
    kept, lost = store_attempt(job, 1, log="kept"), store_attempt(job, 2, log="lost")
    late = store_attempt(job, 3, node="b", state="running")
    store_attempt(job, 90)

    def shown():
        context = page(owner, job).context
        return {node.name: node.tasks for node in context["nodes"]}, context["printed"].rows

    assert shown() == ({"a": 3}, [kept, lost])
    # As many have succeeded afterwards as before.
    job.attempts.filter(id=lost.id).update(state="lost")
    job.attempts.filter(id=late.id).update(state="succeeded", finished_at=kept.finished_at, log="x")
    assert shown() == ({"a": 2, "b": 1}, [lost, kept, late])
    job.attempts.filter(id=lost.id).update(state="succeeded")
    job.attempts.filter(id=late.id).update(state="lost")
    assert shown() == ({"a": 3}, [late, kept, lost])


def test_a_large_job_is_added_up_again_only_where_it_has_changed(owner, monkeypatch):
    monkeypatch.setattr(history, "FEW_ATTEMPTS", 0)
    job = store_job(owner, "running")
    even(job)
    measure(job)
    store_attempt(job, 90)
    with CaptureQueriesContext(connection) as queries:
        assert measure(job).attempts == 9
    assert sum("SUM(" in query["sql"] for query in queries) == 2  # Its period, and those running.


def test_what_users_write_stays_text(owner, administrator):
    failure = Failure("script", MARKUP, MARKUP, 1, MARKUP, 1, MARKUP)
    summary = {
        "phases": (Phase(MARKUP, 1),),
        "counters": {MARKUP: 1},
        "hot_key": HotKey(MARKUP, 5),
        "notes": (f"`{MARKUP}`",),
        **dict.fromkeys(("missed", "unmatched_hosts"), (MARKUP, "x")),
    }
    job = store_job(
        owner, "failed", failure=failure, summary=summary, name=MARKUP, dataset=f"logs/{MARKUP}",
        script=f"# </textarea>{MARKUP}", args={MARKUP: MARKUP, "half": "\ud800"},
    )  # fmt: skip
    texts = dict.fromkeys(("label", "log", "error", "reason"), MARKUP)
    attempt = store_attempt(job, state="failed", **texts)
    JobEvent.objects.create(job=job, text=MARKUP)
    BadRecord.objects.create(job=job, path=MARKUP, line=1, text=MARKUP, message=MARKUP)
    store_node(root=MARKUP, note=MARKUP)
    under_job = ("", "attempts/", f"attempts/{attempt.id}/", "bad-records/", "edit/")
    for address in (
        *(f"/jobs/{job.id}/{rest}" for rest in under_job),
        *("/", f"/?q={MARKUP}", "/nodes/", "/datasets/", f"/datasets/?path={MARKUP}x"),
        f"/admin/jobs/job/{job.id}/change/",
        f"/admin/jobs/attempt/{attempt.id}/change/",
    ):
        text = administrator.get(address).text
        assert "&lt;img src=x" in text, address
        assert "<img src=x" not in text, address


def test_cancel_retry_and_delete(owner):
    job = store_job(owner, "running")
    store_attempt(job, state="running")

    def press(button):
        return words(owner.post(f"/jobs/{job.id}/{button}/", follow=True))

    assert "has not ended; cancel it first" in press("delete")
    assert "cancelled by owner" in press("cancel")
    assert Attempt.objects.get().state == "cancelled"
    assert "retried by owner" in press("retry")
    assert Job.objects.get().state == "queued"
    assert "Only a failed or cancelled job can be retried" in press("retry")
    press("cancel")
    assert "Deleted job.py" in press("delete")
    assert not Job.objects.exists()
