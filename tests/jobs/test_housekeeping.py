import os
import time
from datetime import timedelta

from django.utils import timezone

from mrjobs.jobs import listings, store
from mrjobs.jobs.coordinator import housekeeping
from mrjobs.jobs.models import Job


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_jobs_are_deleted_only_under_a_retention_period(stage, settings):
    job = stage.submit()
    stage.tick()
    stage.finish_all()
    store.result_folder(job.id).mkdir(parents=True)
    Job.objects.update(finished_at=timezone.now() - timedelta(days=400))
    housekeeping.sweep()
    assert Job.objects.exists() and store.result_folder(job.id).exists()
    settings.MRJOBS_RETENTION_DAYS = 365
    housekeeping.sweep()
    assert not Job.objects.exists() and not store.result_folder(job.id).exists()


def test_old_uploads_go_unless_a_job_uses_them(stage):
    used = store.uploads.path(stage.submit().spec.script.digest)
    unused, fresh = (store.uploads.path(store.uploads.put(text)) for text in (b"old", b"new"))
    for path in (used, unused):
        age(path, 2 * housekeeping.UPLOAD_SECONDS)
    housekeeping.sweep_uploads()
    assert (used.exists(), unused.exists(), fresh.exists()) == (True, False, True)


def test_a_newer_listing_overrules_an_older_one():
    listings.remember("n", ("d/**",), ["d/a/deleted", "d/a/kept", "d/b/other"])
    for path in (store.folder("listings") / "n").iterdir():
        age(path, 10)
    listings.remember("n", ("d/a/*",), ["d/a/kept"])
    assert listings.recall("n", ["d/**"]) == ["d/a/kept", "d/b/other"]
    assert listings.recall("n", ["d/b/*"]) == ["d/b/other"]


def test_a_parcel_that_was_cut_short_is_written_again():
    name = store.parcels.put(b"a message")
    store.parcels.path(name).write_bytes(b"")
    assert store.parcels.get(store.parcels.put(b"a message")) == b"a message"
