import os
import time

import pytest

from mrjobs.limits import GB, KB, MB
from mrjobs.node.scratch import Scratch
from mrjobs.runner.failures import Failed
from tests.runner.works import COUNT_WORDS, mapper, program, work
from tests.support.waiting import wait_until


def left_behind(folder, job, seconds_ago, size=10 * KB):
    (folder / job).mkdir(parents=True)
    (folder / job / "attempt").write_bytes(bytes(size))
    os.utime(folder / job, (time.time() - seconds_ago,) * 2)


def test_only_quiet_jobs_give_way_at_the_limit(tmp_path):
    for job, age in {"oldest": 9000, "running": 8000, "old": 7000, "recent": 0}.items():
        left_behind(tmp_path / "scratch", job, age)
    scratch = Scratch(tmp_path / "scratch", 45 * KB)

    def commit(attempt, size):
        (tmp_path / "output").write_bytes(bytes(size))
        scratch.commit("new", attempt, tmp_path / "output")

    def with_output():
        return {path.parent.name for path in tmp_path.glob("scratch/*/*")}

    with scratch.in_use("running"):
        commit("fits", 10 * KB)
        assert with_output() == {"running", "old", "recent", "new"}
        with pytest.raises(Failed, match="--scratch-max"):
            commit("does-not", 30 * KB)
        assert with_output() >= {"running", "recent", "new"}


def test_abandoned_scratch_is_cleaned_by_age(new_host, tmp_path):
    scratch = tmp_path / "home/nodes/c/scratch"
    left_behind(scratch, "forgotten", 8 * 86400)
    left_behind(scratch, "resumable", 86400)
    new_host(folder=tmp_path, slots=0).agent.tend()
    wait_until(lambda: [path.name for path in scratch.iterdir()] == ["resumable"], "the clean-up")


def test_low_disk_empties_the_caches_and_pauses_with_the_reason(new_host):
    host = new_host(slots=0, min_free=10**6 * GB)
    (host.data / "cached").write_text("x")
    host.site.cache.add("key", host.data / "cached")
    (host.data / "cached").unlink()
    host.agent.tend()
    heartbeat = host.heartbeat()
    assert "low on disk" in heartbeat.paused
    assert heartbeat.vitals.disk_free > 0
    assert host.site.cache.size == 0


def test_a_writer_over_the_scratch_limit_is_stopped_and_the_node_recovers(new_host):
    host = new_host(scratch_max=2 * MB)
    task = work(mapper("open('big', 'wb').write(b'x' * 5_000_000); time.sleep(600)"), host.file)
    host.launch(task)
    wait_until(lambda: host.agent.tend() or host.reports(task), "the writer to be stopped")
    failure = host.outcome(task).failure
    assert failure.kind == "node"
    assert "--scratch-max" in failure.message
    wait_until(lambda: host.agent.tend() or not host.heartbeat().paused, "the node to resume")
    assert host.run(work(program(COUNT_WORDS), host.file, final=False)).failure is None
