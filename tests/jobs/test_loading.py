import time
import uuid
from types import SimpleNamespace

from mrjobs.jobs import loading


def test_ids_are_distinct_uuids_that_sort_by_time(monkeypatch):
    start = time.time_ns()
    moments = (start + n // 2 * 1_000_000 for n in range(100))
    monkeypatch.setattr(loading, "time", SimpleNamespace(time_ns=lambda: next(moments)))
    ids = [loading.new_id() for _ in range(100)]
    assert ids[::2] == sorted(ids[::2])
    assert len(set(ids)) == 100
    assert {uuid.UUID(each).version for each in ids} == {7}
