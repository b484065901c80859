"""A node breaks in the middle of a job, which ends as if nothing had happened, or says why not."""

import errno
import os
import signal
from pathlib import Path

import pytest

import mrjobs
from tests.cluster.held import HOLD, WORD_COUNT, attempts, holders, wait_for_attempts
from tests.support.root import with_empty_disks
from tests.support.servers import free_port
from tests.support.waiting import wait_until

SECOND_ROUND = (
    WORD_COUNT
    + """

def by_count(word, count, emit):
    emit(count, word)


def collect(count, words):
    hold("second round")
    return sorted(words)


from mrjobs import Step

steps = [Step(map_line=map_line, reducer=reducer), Step(map_pair=by_count, reducer=collect)]
del map_line, reducer
"""
)

SAMPLING = (
    HOLD
    + """
reduced = []


def mapper(files, emit):
    sample = os.urandom(8).hex()
    for key in range(24):
        emit(key, sample)


def reducer(key, samples):
    if reduced:  # Each runner's first key passes.
        hold("reduce")
    reduced.append(key)
    return list(samples)
"""
)


def test_a_runner_is_killed(fragile, count):
    count.replicate()
    job = count.submit("one map")
    holder = holders(job)[0]
    [runner] = [r for r in fragile.nodes[holder.node].runners() if r.pid == holder.pid]
    runner.kill()
    wait_until(lambda: any(a["error"] for a in job.attempts()), "the attempt to fail")
    count.finishes_right()


def test_a_node_is_killed_during_the_map(fragile, count):
    count.replicate()
    job = count.submit("every map")
    holders(job, 4)
    fragile.nodes["b"].kill()
    count.finishes_right()
    assert not attempts(job, node="b", state="succeeded")


def test_a_node_is_killed_during_the_shuffle(fragile, count):
    count.replicate()
    job = count.submit("reduce")
    holders(job)
    victim = attempts(job, kind="map", state="succeeded")[0]["node"]
    fragile.nodes[victim].kill()
    count.finishes_right()
    assert attempts(job, kind="map", node=victim, state="lost")


def test_a_node_is_killed_during_the_second_round(fragile, count):
    count.replicate()
    job = count.submit("second round", SECOND_ROUND)
    holders(job)
    victim = attempts(job, stage=1, state="succeeded")[0]["node"]
    fragile.nodes[victim].kill()
    count.gate.open()

    expected = {}
    for word, times in sorted(count.words.items()):
        expected.setdefault(times, []).append(word)
    assert job.result(timeout=120).to_dict() == expected
    assert job.status()["counters"] == {"lines": len(count.lines), "words": len(count.words)}
    assert attempts(job, stage=1, node=victim, state="lost")


def test_a_sample_that_is_made_again_replaces_the_first_everywhere(fragile, count):
    count.write("1.txt", "bc")
    job = count.submit("reduce", SAMPLING, split_size=None, reducers=48)
    holders(job, 4)
    assert attempts(job, kind="reduce", state="succeeded")
    [first] = attempts(job, kind="map")
    fragile.nodes[first["node"]].kill()
    count.gate.open()

    result = job.result(timeout=120).to_dict()
    assert result == dict.fromkeys(range(24), result[0])
    assert attempts(job, kind="map", state="succeeded")[0]["id"] != first["id"]


def test_a_node_freezes_past_its_lease_and_thaws(fragile, count):
    count.replicate()
    job = count.submit("every map")
    holders(job, 4)
    frozen = fragile.nodes["b"].family()
    for process in frozen:
        process.send_signal(signal.SIGSTOP)
    try:
        wait_for_attempts(job, node="b", state="lost")
        assert fragile.node_state("b") == "offline"
    finally:
        count.gate.open()  # So that it wakes to finish, and report, work that was given away.
        for process in frozen:
            process.send_signal(signal.SIGCONT)
    count.finishes_right()
    assert fragile.nodes["b"].running


def test_a_disk_fills_up(fragile, count):
    home = fragile.folder / "tight" / "home"
    prefix = with_empty_disks([home], size="16m")
    tight = fragile.add_node("tight", options=["--min-free", "1"], prefix=prefix)
    count.replicate(["b", "tight"])
    job = count.submit("every map", locality="strict")
    holders(job, 4)

    with pytest.raises(OSError) as full:
        Path(f"/proc/{tight.pid}/root{home}/filler").write_bytes(bytes(17 << 20))
    assert full.value.errno == errno.ENOSPC
    count.finishes_right()
    assert "space" in attempts(job, node="tight", state="failed")[0]["error"]


def flip_a_bit(content: bytes) -> bytes:
    middle = len(content) // 3
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def test_map_outputs_are_damaged(fragile, count):
    count.replicate()
    job = count.submit("one map")
    holders(job)
    count.wait_for_the_other_maps()
    done = attempts(job, state="succeeded")[:4]
    flipped, cut, emptied, deleted = (
        fragile.nodes[attempt["node"]].scratch / job.id / attempt["id"] for attempt in done
    )
    flipped.write_bytes(flip_a_bit(flipped.read_bytes()))
    os.truncate(cut, cut.stat().st_size - 1)
    os.truncate(emptied, 0)
    deleted.unlink()
    count.finishes_right()
    assert {a["id"] for a in done} <= {a["id"] for a in attempts(job, state="lost")}


def test_a_node_has_a_heartbeat_but_cannot_be_reached(fragile, count):
    nowhere = f"127.0.0.1:{free_port()}"
    fragile.add_node("walled", options=["--advertise", nowhere, "--local-only"])
    count.replicate(["b", "walled"])
    job = count.submit("every map", locality="strict")
    holders(job, 4)
    count.finishes_right()
    assert attempts(job, node="walled", state="lost")


def test_a_log_is_rotated(fragile, count):
    count.write("access.log", "b")
    job = count.submit("every map", split_size=300)
    holders(job, 2)
    log = fragile.nodes["b"].data / count.folder.removeprefix("data/") / "access.log"
    with log.open("a") as still_open:
        log.rename(log.with_name("access.log.1"))
        still_open.write("written late\n")
    log.write_text("the new log\n" * 1000)
    count.finishes_right()


def test_losing_the_only_copy_fails_the_job_by_name_and_retry_resumes_it(fragile, count):
    count.write("safe.txt", "c")
    count.write("only-on-b.txt", "b", ends=True)
    job = count.submit("one map", locality="strict", wait_for_nodes=1)
    holders(job)
    count.wait_for_the_other_maps()
    kept = {attempt["id"] for attempt in attempts(job, node="c", state="succeeded")}
    fragile.nodes["b"].kill()

    with pytest.raises(mrjobs.JobFailed, match=f"{count.folder}/only-on-b.txt") as failed:
        job.result(timeout=120)
    assert "safe.txt" not in str(failed.value)

    fragile.nodes["b"].start()
    job.retry()
    count.finishes_right()
    assert kept and kept <= {attempt["id"] for attempt in attempts(job, state="succeeded")}
