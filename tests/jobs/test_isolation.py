"""What the coordinator cannot cope with in one job ends that job, and no other."""

import pytest
from django.db import DataError, OperationalError

from mrjobs.jobs.coordinator import core, recording
from mrjobs.jobs.models import Job
from mrjobs.scheduling.scheduler import Scheduler
from tests.jobs.conftest import Stage


@pytest.fixture
def stage(owner, monkeypatch):
    monkeypatch.setattr(core.connection, "close", lambda: None)  # The test's transaction is on it.
    return Stage(owner)


@pytest.fixture
def victim(stage):
    job = stage.submit()
    stage.tick()
    return job


def assert_fails_alone(stage, victim):
    bystander = stage.submit()
    for _ in range(4):
        stage.tick()
        stage.launches = [work for work in stage.launches if work.program.job != victim.id]
        stage.finish_all()
    victim.refresh_from_db(), bystander.refresh_from_db()
    assert (victim.state, bystander.state) == ("failed", "succeeded")
    assert "the coordinator could not go on with this job" in victim.error


def raise_for(monkeypatch, holder, name, victim, error):
    original = getattr(holder, name)

    def replacement(*arguments):
        if any(getattr(argument, "id", None) == victim.id for argument in arguments):
            raise error
        return original(*arguments)

    monkeypatch.setattr(holder, name, replacement)


def test_figures_too_large_to_store(stage, victim):
    for work in list(stage.launches):
        stage.finish(work, records_in=2**64 - 1)
    assert_fails_alone(stage, victim)


def test_a_stored_plan_that_cannot_be_read(stage, victim):
    Job.objects.update(plan_data=b"damaged")
    stage.restart_coordinator()
    assert_fails_alone(stage, victim)


def test_an_error_during_a_tick(stage, victim, monkeypatch):
    raise_for(monkeypatch, Scheduler, "_watch_blocked", victim, KeyError("a bug"))
    assert_fails_alone(stage, victim)


def test_a_value_that_the_database_refuses(stage, victim, monkeypatch):
    raise_for(monkeypatch, recording, "record_job", victim, DataError("out of range"))
    stage.finish(stage.launches[0])
    assert_fails_alone(stage, victim)


def test_a_database_that_is_briefly_away_fails_nothing(stage, victim, monkeypatch):
    work = stage.launches[0]
    with monkeypatch.context() as patch:
        raise_for(patch, recording, "record_job", victim, OperationalError("locked"))
        stage.finish(work)
    stage.launches.append(work)
    stage.finish_all()
    victim.refresh_from_db()
    assert victim.state == "succeeded"
