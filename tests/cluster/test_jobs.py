"""Jobs from end to end: known answers, the rules of a parent job, and scripts that misbehave."""

import json

import pytest

import mrjobs
from tests.cluster.held import HOLD, HeldCount, attempts, holders
from tests.support.processes import is_alive
from tests.support.public import public_file
from tests.support.waiting import wait_until

SPECIES = """
    from mrjobs import agg

    def map_record(record, emit):
        emit(record["species"], 1)

    reducer = agg.sum
"""


def printed_by_submit_and_run(cluster, folder, job, name):
    file = cluster.nodes["b"].write(f"{folder}/{name}", public_file(f"real/{name}").read_bytes())
    submitted = cluster.cli("submit", job, f"{folder}/{name}", "--split-size", 20_000)
    assert submitted.returncode == 0, submitted.stderr
    assert cluster.cli("run", job, file).stdout == submitted.stdout
    return {row["key"]: row["value"] for row in map(json.loads, submitted.stdout.splitlines())}


def test_a_book(healthy, folder):
    counts = printed_by_submit_and_run(healthy, folder, "wordcount", "alice.txt")
    assert (sum(counts.values()), len(counts), counts["the"]) == (29_465, 6_018, 1_664)


def test_a_table(healthy, folder):
    counts = printed_by_submit_and_run(healthy, folder, healthy.script(SPECIES), "penguins.csv")
    assert counts == {"Adelie": 152, "Gentoo": 124, "Chinstrap": 68}


def test_an_empty_match_succeeds_and_says_so(healthy, folder):
    result = healthy.client.submit("wordcount", f"{folder}/*.txt").result(timeout=60)
    assert list(result) == []
    assert "dataset matched no files" in " ".join(result.summary.notes)


def test_a_parent_shows_progress_and_why_it_waits(healthy, folder, gate):
    count = HeldCount(healthy, folder, gate)
    count.replicate("ab")
    job = count.submit("every map")
    holders(job, 4)
    status = wait_until(lambda: (s := job.status())["waiting"] and s, "a reason for waiting")
    assert status["state"] == "running"
    assert "slot" in status["waiting"]
    assert {"total": 12, "done": 0, "running": 4}.items() <= status["phases"][0].items()
    count.finishes_right()
    assert [task["kind"] for task in job.tasks()] == ["map"] * 12 + ["reduce"] * 8


def test_a_failed_child_fails_the_parent_and_stops_the_others(healthy, folder, gate):
    script = HOLD + (
        "def mapper(files, emit):\n"
        "    hold('every map')\n"
        "    if files[0].name == 'bad.txt':\n"
        "        raise ValueError('no good')\n"
        "    time.sleep(600)\n"
        "reducer = None\n"
    )
    count = HeldCount(healthy, folder, gate)
    count.write("bad.txt", "a")
    count.write("endless.txt", "b")
    job = count.submit("every map", script, split_size=None)
    holders(job, 2)
    gate.open()
    with pytest.raises(mrjobs.JobFailed, match="no good"):
        job.result(timeout=60)
    assert sorted(task["state"] for task in job.tasks()) == ["cancelled", "failed"]
    assert len(job.attempts()) == 2, "the script's own error is not tried again"
    wait_until(lambda: not any(node["running"] for node in healthy.client.nodes()), "idle nodes")


def test_cancelling_stops_running_children_and_retry_resumes(healthy, folder, gate):
    count = HeldCount(healthy, folder, gate)
    count.replicate("ab")
    job = count.submit("one map")
    holder = holders(job)[0]
    count.wait_for_the_other_maps()
    [runner] = [r for r in healthy.nodes[holder.node].runners() if r.pid == holder.pid]
    finished = {attempt["id"] for attempt in attempts(job, state="succeeded")}

    job.cancel()
    assert job.wait(timeout=60)["state"] == "cancelled"
    wait_until(lambda: not is_alive(runner), "the runner to be stopped")

    job.retry()
    count.finishes_right()
    assert finished < {attempt["id"] for attempt in attempts(job, state="succeeded")}


def test_a_small_job_is_not_stuck_behind_a_large_one(healthy, folder, gate):
    slow = HOLD + "def mapper(files, emit):\n    hold('no'); time.sleep(0.2)\nreducer = None\n"
    for number in range(2000):
        healthy.write(f"{folder}/large/{number}", "")
    healthy.write(f"{folder}/small.txt", "one")
    large = HeldCount(healthy, f"{folder}/large", gate).submit(
        "", slow, split_size=None, partition_max=1
    )
    wait_until(lambda: attempts(large), "the large job to start")
    try:
        small = healthy.client.submit("wordcount", f"{folder}/small.txt")
        assert small.result(timeout=120).to_dict() == {"one": 1}
        assert large.status()["state"] == "running"
    finally:
        large.cancel()


@pytest.mark.parametrize(
    ("deed", "options", "cause"),
    [
        ("os._exit(3)", {"max_attempts": 2}, "status 3"),
        ("while True: pass", {"timeout": 1}, "timeout"),
        ("hoard = b'x' * 2**29; time.sleep(600)", {"memory": "300MB"}, "memory"),
    ],
    ids=["exits", "loops", "hoards"],
)
def test_a_wild_script_fails_its_own_job_and_nothing_else(
    cluster, folder, gate, deed, options, cause
):
    bystander = HeldCount(cluster, folder, gate)
    bystander.write("1.txt", "a", ends=True)
    holders(bystander.submit("one map", nodes=["a"]))

    script = f"import os, time\ndef mapper(files, emit):\n    {deed}\nreducer = None\n"
    wild = cluster.client.submit(cluster.script(script), folder, nodes=["a"], **options)
    with pytest.raises(mrjobs.JobFailed, match=cause):
        wild.result(timeout=120)
    bystander.finishes_right()
    assert not attempts(bystander.job, state="failed")


def test_an_error_names_the_script_line_and_the_record(healthy, folder):
    healthy.nodes["b"].write(f"{folder}/n.txt", "1\n" * 499 + "nul \0 here\n" + "1\n" * 100)
    script = healthy.script("""
        def map_line(line, emit):
            print(line)
            emit("total", int(line))

        reducer = None
    """)
    done = healthy.cli("submit", script, folder, "--split-size", 200)
    assert (done.returncode, done.stdout) == (1, "")
    for part in (f"{folder}/n.txt", "line 500", 'emit("total", int(line))', "ValueError"):
        assert part in done.stderr
    assert "mrjobs/engine" not in done.stderr
