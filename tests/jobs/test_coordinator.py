"""The parent rules, as they appear in the database."""

from collections import Counter
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission, User
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from mrjobs import broker
from mrjobs.errors import MrjobsError
from mrjobs.jobs import inquiry, lifecycle, nodes, results
from mrjobs.jobs.coordinator.lock import SoleCoordinator
from mrjobs.jobs.models import Job, Node
from mrjobs.jobs.signals import job_finished
from mrjobs.jobs.submission import Conflict
from mrjobs.protocol.messages import Dismiss, Join, Running
from mrjobs.protocol.work import Failure
from mrjobs.version import __version__
from tests.jobs.conftest import INFO


def states(rows):
    return Counter(rows.values_list("state", flat=True))


def started(stage, **options):
    job = stage.submit(**options)
    stage.tick()
    return job


def test_the_tick_alone_starts_a_job_and_it_is_expanded_once(stage):
    job = started(stage)
    stage.tick()
    stage.restart_coordinator()
    stage.tick()
    job.refresh_from_db()
    assert job.state == "running"
    assert states(job.tasks) == {"running": 2, "pending": 1}
    assert job.attempts.count() == len(stage.launches) == 2
    assert job.summary.waiting.startswith("1 task waiting for a free slot")


def test_a_new_coordinator_accepts_reports_of_the_old_ones_attempts(stage):
    job = started(stage)
    stage.finish(stage.launches[0], counters={"n": 1})
    stage.restart_coordinator()
    while stage.launches:
        stage.finish(stage.launches[0], counters={"n": 1})
    job.refresh_from_db()
    assert (job.state, job.summary.counters) == ("succeeded", {"n": 4})
    assert states(job.attempts) == states(job.tasks) == {"succeeded": 4}
    assert stage.tidies[-1].release == (job.id,)


def test_a_failed_child_fails_the_parent_and_cancels_the_others(stage):
    job = started(stage)
    failure = Failure("script", "KeyError", traceback="KeyError: 'a\0'", path="d/x", line=3)
    stage.finish(stage.launches[0], failure=failure, log="printed\0")
    job.refresh_from_db()
    assert (job.state, job.failure) == ("failed", failure)
    assert job.error == "KeyError: 'a\\x00'\nwhile reading d/x, line 3"
    assert states(job.tasks) == {"failed": 1, "cancelled": 2}
    assert stage.launches == []
    assert "printed\\x00" in results.log_lines(job)
    assert [piece.file.path for piece in inquiry.failed_work(job).pieces] == ["d/x"]


def test_a_cancelled_child_fails_the_parent(stage):
    job = started(stage)
    lifecycle.cancel_task(job.tasks.last(), "owner")
    stage.tick()
    job.refresh_from_db()
    assert (job.state, job.error) == ("failed", "map task 2 was cancelled by owner")
    assert stage.launches == []


def test_a_report_that_races_a_cancel_changes_nothing(stage):
    job = started(stage)
    lifecycle.cancel(job, "owner")
    stage.finish(stage.launches[0])
    assert states(job.attempts) == {"cancelled": 2}
    assert states(job.tasks) == {"cancelled": 3}
    assert stage.launches == []


@pytest.mark.parametrize(("age_hours", "attempts_of_first"), [(0, 1), (25, 2)])
def test_retry_keeps_finished_tasks_while_their_output_is_kept(stage, age_hours, attempts_of_first):
    job = started(stage)
    stage.finish(stage.launches[0])
    lifecycle.cancel(job, "owner")
    Job.objects.update(finished_at=timezone.now() - timedelta(hours=age_hours))
    job.refresh_from_db()
    lifecycle.retry(job, "owner")
    stage.tick()
    stage.finish_all()
    job.refresh_from_db()
    assert job.state == "succeeded"
    assert job.tasks.first().attempts.count() == attempts_of_first


def test_the_signal_fires_once_when_a_job_ends(
    stage, django_capture_on_commit_callbacks, settings, redis_url, monkeypatch
):
    monkeypatch.setitem(broker.app.conf, "broker_url", broker.app.conf.broker_url)
    settings.REDIS_URL = redis_url  # The end is also announced there.
    job = started(stage)
    seen = []

    def receiver(sender, job, **_):
        seen.append((job.id, job.state))

    job_finished.connect(receiver)
    with django_capture_on_commit_callbacks(execute=True):
        stage.finish_all()
        stage.tick()
    job_finished.disconnect(receiver)
    assert seen == [(job.id, "succeeded")]


def test_a_running_attempts_log_is_stored_from_heartbeats(stage):
    job = started(stage)
    stage.beat(running=tuple(Running(work.attempt, 0.5, "so far") for work in stage.launches))
    assert list(job.attempts.values_list("log", flat=True)) == ["so far"] * 2


def test_scratch_is_released_unless_the_job_can_be_resumed(stage):
    job = started(stage)
    lifecycle.cancel(job, "owner")
    stage.restart_coordinator()
    stage.beat(jobs=(job.id, "deleted"))
    assert stage.tidies[-1].release == ("deleted",)


def test_a_repeated_join_keeps_the_incarnation_and_a_restart_raises_it(db):
    def join(process):
        return nodes.join(Join(INFO, __version__, "identity", process)).incarnation

    first = join("one")
    assert join("one") == first < join("two")


def test_a_listing_is_remembered_even_before_the_next_tick(stage):
    stage.submit()
    stage.tick()
    stage.beat(leaving=True)
    job = stage.submit("d/x", wait_for_nodes=0)
    stage.coordinator.wake(job.id)
    job.refresh_from_db()
    assert job.error.startswith("no reachable copy of d/x;")


def test_a_forgotten_node_is_told_to_leave(stage):
    nodes.forget(Node.objects.get())
    stage.coordinator.wake("")
    assert [type(message) for message in stage.inbox] == [Dismiss]


def test_a_second_coordinator_refuses_to_start(db):
    first = SoleCoordinator()
    with pytest.raises(MrjobsError, match="another coordinator"):
        SoleCoordinator()
    del first


def test_a_half_published_output_is_never_completed_with_parts_of_another_run(stage):
    job = started(stage, output="d/out")
    stage.finish_all()
    lifecycle.cancel(job, "owner")
    Job.objects.update(finished_at=timezone.now() - timedelta(hours=25))
    job.refresh_from_db()
    with pytest.raises(Conflict, match="remove d/out"):
        lifecycle.retry(job, "owner")
    job.refresh_from_db()
    assert (job.state, job.run) == ("cancelled", 1)


def test_a_retry_has_only_the_rights_that_the_owner_has_now(stage):
    job = started(stage)
    lifecycle.cancel(job, "owner")
    User.objects.update(is_superuser=False)
    with pytest.raises(PermissionDenied):
        lifecycle.retry(Job.objects.get(), "owner")
    stage.owner.user_permissions.add(Permission.objects.get(codename="run_script"))
    lifecycle.retry(Job.objects.get(), "owner")
    assert (job.trusted, Job.objects.get().trusted) == (True, False)
