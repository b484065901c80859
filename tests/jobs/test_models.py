"""The database itself refuses impossible states."""

import pytest
from django.core.management import call_command
from django.db import IntegrityError

from mrjobs.errors import UsageError
from mrjobs.jobs.models import Attempt, Job, Task


@pytest.mark.parametrize(
    "change",
    [
        lambda: Job.objects.update(state="succeeded"),
        lambda: Job.objects.update(state="paused"),
        lambda: Job.objects.update(state="failed", finished_at="2027-01-01T00:00Z"),
        lambda: Task.objects.update(index=0),
        lambda: Attempt.objects.update(state="succeeded"),
        lambda: Attempt.objects.update(
            task=Task.objects.first(), state="succeeded", finished_at="2027-01-01T00:00Z"
        ),
    ],
)
def test_constraints(stage, change):
    stage.submit()
    stage.tick()
    with pytest.raises(IntegrityError):
        change()


def test_an_output_folder_is_reserved_while_its_job_runs(stage):
    stage.submit(output="d/out")
    with pytest.raises(UsageError, match="another job is writing to d/out"):
        stage.submit(output="d//out/")


def test_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)
