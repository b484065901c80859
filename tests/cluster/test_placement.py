"""One namespace over several nodes: where tasks go, copies, and output that stays on the nodes."""

from collections import Counter

import pytest

import mrjobs
from tests.cluster.held import HeldCount, attempts, holders

BY_EXTENSION = """
    def mapper(files, emit):
        for file in files:
            emit(file.suffix.lstrip("."), 1)

    def reducer(key, values):
        return len(values)
"""
READ_BACK = """
    def map_record(record, emit):
        emit(record["key"], record["value"])

    reducer = None
"""


def words(cluster, *datasets, **options):
    return cluster.client.submit("wordcount", *datasets, **options).result(timeout=60)


def test_partitions_go_to_the_queues_of_their_holders(healthy, folder):
    for number in range(6):
        healthy.nodes["a"].write(f"{folder}/{number}.jpg", b"\xff\xd8")
    for number in range(3):
        healthy.nodes["b"].write(f"{folder}/{number}.png", b"\x89PNG")
    job = healthy.client.submit(healthy.script(BY_EXTENSION), folder, partition_max=4)
    assert job.result(timeout=60).to_dict() == {"jpg": 6, "png": 3}
    assert Counter(a["queue"] for a in attempts(job, kind="map")) == {"node.a": 2, "node.b": 1}
    assert job.status()["local_bytes"] == job.status()["input_bytes"] == 24


def test_a_replica_is_read_once_and_both_holders_work(healthy, folder, gate):
    count = HeldCount(healthy, folder, gate)
    count.replicate("ab")
    job = count.submit("every map")
    assert {holder.node for holder in holders(job, 4)} == {"a", "b"}
    count.finishes_right()
    assert job.status()["remote_bytes"] == 0


@pytest.mark.parametrize("other", ["two", "longer"], ids=["same size", "other size"])
def test_copies_that_differ_fail_the_job(healthy, folder, other):
    for node in healthy.nodes.values():
        node.write(f"{folder}/x.txt", "one")
    assert words(healthy, folder).to_dict() == {"one": 1}

    healthy.nodes["b"].write(f"{folder}/x.txt", other)
    with pytest.raises(mrjobs.JobFailed, match=f"{folder}/x.txt") as failed:
        words(healthy, folder)
    assert "{node}" in str(failed.value)


def test_nodes_limits_where_tasks_run_and_not_what_is_read(healthy, folder):
    healthy.nodes["a"].write(f"{folder}/1.txt", "here")
    healthy.nodes["b"].write(f"{folder}/2.txt", "far away")
    job = healthy.client.submit("wordcount", folder, nodes=["a"])
    assert job.result(timeout=60).to_dict() == {"here": 1, "far": 1, "away": 1}
    assert {attempt["node"] for attempt in job.attempts()} == {"a"}
    assert (job.status()["local_bytes"], job.status()["remote_bytes"]) == (4, 8)


def test_strict_locality_leaves_another_node_idle(healthy, folder, gate):
    count = HeldCount(healthy, folder, gate)
    count.replicate("b")
    job = count.submit("every map", locality="strict")
    holders(job, 2)
    count.finishes_right()
    assert {attempt["node"] for attempt in attempts(job, kind="map")} == {"b"}


def test_an_idle_node_helps_one_that_is_stuck(healthy, folder, gate):
    count = HeldCount(healthy, folder, gate)
    count.replicate("b")
    job = count.submit("every map")
    assert {holder.node for holder in holders(job, 3)} == {"a", "b"}
    count.finishes_right()


@pytest.mark.parametrize("output_format", ["parquet", "jsonl"])
def test_output_is_a_later_jobs_dataset_only_once_whole(healthy, folder, gate, output_format):
    count = HeldCount(healthy, f"{folder}/in", gate)
    count.replicate("ab")
    output = f"{folder}/out"
    job = count.submit("reduce", output=output, output_format=output_format)
    assert {holder.node for holder in holders(job, 4)} == {"a", "b"}
    assert list(words(healthy, f"{folder}/o*/*")) == []
    with pytest.raises(mrjobs.MrjobsError, match=output):
        words(healthy, count.folder, output=output)

    gate.open()
    assert list(job.result(timeout=60)) == []
    read_back = healthy.script(READ_BACK)
    assert healthy.client.submit(read_back, output).result(timeout=60).to_dict() == count.words

    with pytest.raises(mrjobs.MrjobsError, match="exists"):
        words(healthy, count.folder, output=output)

    parts = healthy.nodes["b"].data / output.removeprefix("data/")
    next(parts.glob("part-*")).unlink()
    with pytest.raises(mrjobs.JobFailed, match="part-"):
        healthy.client.submit(read_back, output, wait_for_nodes=0).result(timeout=60)
