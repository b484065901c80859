"""Where tasks go, and why."""

from collections import Counter

from mrjobs.limits import MB
from mrjobs.protocol.files import Block, RootInfo
from mrjobs.protocol.messages import Dismiss
from mrjobs.scheduling import events
from tests.scheduling.rig import LEASE, REUSING, WHOLE_FILES


def files(prefix, number, size=100):
    return {f"d/{prefix}{n}": size for n in range(number)}


def test_partitions_go_to_the_node_that_holds_them(rig):
    rig.node("A", files("a.jpg", 6), slots=2)
    rig.node("B", files("b.png", 3), slots=2)
    rig.submit(shape=WHOLE_FILES, partition_max=4)
    assert sorted((node, len(paths)) for node, paths in rig.maps()) == [
        ("A", 2),
        ("A", 4),
        ("B", 3),
    ]
    assert {attempt.reason for attempt in rig.running} == {"local: holds all of it"}


def test_work_is_spread_over_all_replicas(rig):
    for name in "abc":
        rig.node(name, files("x", 9))
    rig.submit(partition_max=1)
    rig.finish_stage(0)
    assert Counter(node for node, _ in rig.maps()) == {"a": 3, "b": 3, "c": 3}


def test_a_node_first_takes_what_no_other_can(rig):
    rig.node("a", {"d/both": 100, "d/only": 100})
    rig.node("b", {"d/both": 100})
    rig.submit()
    assert rig.maps() == [("a", ["d/only"]), ("b", ["d/both"])]


def test_an_idle_node_reads_remotely_once_waiting_costs_more_than_the_transfer(rig):
    rig.node("a", files("x", 4, 20 * MB))
    rig.node("b")
    rig.submit(partition_max=1, split_size=100 * MB)
    rig.wait(2)
    assert [attempt.node for attempt in rig.running] == ["a"]
    rig.wait(1)
    assert rig.running[-1].node == "b"
    assert rig.running[-1].reason.startswith("remote: the transfer takes about 2.0 s")


def test_quick_tasks_are_not_moved_over_a_slow_link(rig):
    rig.node("a", files("x", 8, 20 * MB))
    rig.node("b")
    rig.submit(partition_max=1, split_size=100 * MB)
    while len(rig.maps()) < 8:
        rig.now += 0.1
        rig.finish(rig.running[0])
        rig.handle(events.Tick())
    assert {node for node, _ in rig.maps()} == {"a"}


def test_strict_locality_and_local_only_nodes_never_read_remotely(rig):
    rig.node("a", files("x", 4))
    rig.node("b", local_only=True)
    rig.submit(partition_max=1)
    rig.wait(4)
    rig.finish_all()
    rig.node("c")
    rig.submit(partition_max=1, locality="strict", id="strict")
    rig.wait(4)
    assert {node for node, _ in rig.launches} == {"a"}


def test_files_of_a_node_without_slots_are_read_from_afar_at_once(rig):
    rig.node("a", files("x", 1), slots=0)
    rig.node("b")
    rig.submit()
    assert [(a.node, a.reason) for a in rig.running] == [("b", "remote: it cannot run on a")]


def test_nodes_limits_where_tasks_run_not_what_is_read(rig):
    rig.node("a", files("x", 1))
    rig.node("b", files("y", 1))
    rig.submit(nodes=("b",))
    rig.finish_all()
    assert {node for node, _ in rig.launches} == {"b"}
    assert (rig.ended["job"].summary.local_bytes, rig.ended["job"].summary.input_bytes) == (
        100,
        200,
    )


def test_a_task_that_can_run_nowhere_fails_the_job_with_the_reason(rig):
    rig.node("a", files("x", 1), slots=0)
    rig.node("b")
    rig.submit(locality="strict", wait_for_nodes=2)
    rig.wait(3)
    assert "under --locality strict; a: it has no slots" in rig.error


def test_a_small_job_shares_slots_with_a_large_one_and_priority_comes_first(rig):
    rig.node("a", files("x", 20) | files("y", 3), slots=2)
    rig.submit("d/x*", partition_max=1, id="large")
    rig.submit("d/y*", partition_max=1, id="small")
    rig.finish(rig.running[0])
    assert {attempt.task.stage.job.id for attempt in rig.running} == {"large", "small"}
    rig.submit("d/y*", partition_max=1, id="urgent", priority=1)
    for attempt in rig.running:
        rig.finish(attempt)
    assert {attempt.task.stage.job.id for attempt in rig.running} == {"urgent"}


def test_the_reducer_goes_where_most_of_its_input_is(rig):
    rig.node("a", files("x", 1))
    rig.node("b", files("y", 1))
    rig.submit()
    on_a, on_b = rig.running
    rig.finish(on_b, output_bytes=900)
    rig.finish(on_a, output_bytes=100)
    assert [attempt.node for attempt in rig.running] == ["b"]


def test_reducers_are_counted_from_real_sizes_and_cover_every_bucket(rig):
    rig.node("a", files("x", 1), slots=3)
    rig.submit()
    rig.finish(rig.running[0], output_bytes=50 * MB)
    assert [rig.work_of(a).buckets for a in rig.running] == [(0, 341), (341, 682), (682, 1024)]


def test_blocks_go_to_their_hosts_and_unmatched_hosts_are_named(rig):
    hdfs = (RootInfo("d", "webhdfs://namenode/d", shared=True),)
    rig.blocks["d/x.csv"] = (
        Block(0, 100, (("WORKER2.example.com:9866",),)),
        Block(100, 100, (("stranger",),)),
    )
    rig.node("worker1", {"d/x.csv": 200}, roots=hdfs)
    rig.node("worker2", roots=(RootInfo("e", "/e"),))
    rig.submit()
    assert {(a.node, a.task.index) for a in rig.running} == {("worker2", 0), ("worker1", 1)}
    assert rig.scheduler.summary("job").unmatched_hosts == ("stranger",)


def test_a_rerun_goes_to_the_replica_that_kept_the_output_unless_it_is_gone(rig):
    rig.node("a", files("x", 6))
    rig.node("b", files("x", 6))

    def placement(pick):
        rig.launches.clear()
        rig.submit(shape=REUSING, partition_max=1)
        while rig.running:
            rig.finish(pick(rig.running, key=lambda attempt: attempt.node))
        return sorted(rig.maps())

    first = placement(min)
    assert Counter(node for node, _ in first) == {"a": 5, "b": 1}
    assert placement(max) == first
    rig.submit(shape=REUSING, partition_max=1, id="interrupted")
    rig.silent.add("a")
    rig.wait(LEASE + 1)
    rig.finish_all()
    assert rig.ended["interrupted"].manifest


def test_a_draining_node_finishes_its_task_takes_no_more_and_is_dismissed(rig):
    rig.node("a", files("x", 4))
    rig.node("b", files("x", 4))
    rig.submit(partition_max=1)
    rig.handle(events.DrainRequested("a"))
    rig.wait(1)
    assert not any(isinstance(send.message, Dismiss) for send in rig.sent)
    rig.finish_all()
    rig.wait(1)
    assert rig.succeeded
    assert Counter(node for node, _ in rig.launches)["a"] == 1
    assert {send.node for send in rig.sent if isinstance(send.message, Dismiss)} == {"a"}
