"""Which files a job reads, and when it refuses to start."""

import pytest

from mrjobs.protocol.files import RootInfo
from mrjobs.protocol.messages import Ask, HashFiles, Inspect, ListFiles
from mrjobs.protocol.work import Failure
from mrjobs.scheduling.dataset import Dataset, Found
from tests.scheduling.rig import LEASE

MIRROR = (RootInfo("d", "/d", mirror=True),)


def take_offline(rig, name):
    rig.silent.add(name)
    rig.wait(LEASE + 1)


def test_a_lone_glob_that_matches_nothing_gives_an_empty_result(rig):
    rig.node("a", {"d/x.txt": 5})
    rig.submit("d/*.csv")
    assert rig.ended["job"].manifest.parts == ()
    assert rig.ended["job"].summary.notes == ("dataset matched no files",)


@pytest.mark.parametrize(
    ("patterns", "options", "expected"),
    [
        (["logs/*"], {}, "unknown root"),
        (["d/y.txt"], {}, "no such file or folder: d/y.txt"),
        (["d/*.txt", "d/*.csv"], {}, "matches no files: d/*.csv"),
        (["d/*"], {"sides": {"s": "d/*.bin"}}, "side input d/*.bin has no files"),
        (["d/*"], {"nodes": ("z",)}, "--nodes names z"),
        (["d/*"], {"output": "e/out"}, "no writable root"),
    ],
)
def test_a_wrong_dataset_fails_before_any_task(rig, patterns, options, expected):
    rig.node("a", {"d/x.txt": 5})
    rig.submit(*patterns, **options)
    assert expected in rig.error
    assert rig.launches == []


def test_overlapping_globs_and_replicas_read_a_file_once(rig):
    rig.node("a", {"d/x.txt": 5})
    rig.node("b", {"d/x.txt": 5})
    rig.submit("d/*", "d/*.txt")
    rig.finish_all()
    assert [paths for _, paths in rig.maps()] == [["d/x.txt"]]


def test_only_paths_held_twice_are_hashed(rig):
    rig.node("a", {"d/both": 5, "d/one": 5})
    rig.node("b", {"d/both": 5})
    rig.submit()
    questions = [s.message.question for s in rig.sent if isinstance(s.message, Ask)]
    assert [list(q.files) for q in questions if isinstance(q, HashFiles)] == [["d/both"]] * 2


@pytest.mark.parametrize("size", [5, 6])
def test_copies_that_differ_fail_the_job(rig, size):
    rig.node("a", {"d/x": 5})
    rig.node("b", {"d/x": size})
    rig.digests["b", "d/x"] = "other"
    rig.submit()
    assert "copies of d/x on a, b differ" in rig.error
    assert "d/{node}=" in rig.error


def test_an_offline_node_is_waited_for_and_then_named_with_its_files(rig):
    rig.node("a", {"d/x": 5})
    rig.node("b", {"d/y": 5})
    rig.remembered["b"] = ["d/y"]
    take_offline(rig, "b")
    rig.submit(wait_for_nodes=20)
    rig.wait(19)
    assert "offline" in rig.scheduler.summary("job").waiting
    rig.wait(1)
    assert "no reachable copy of d/y; offline, with roots that could match: b" in rig.error


def test_a_node_that_returns_in_time_has_its_files_read(rig):
    rig.node("a", {"d/x": 5})
    rig.node("b", {"d/y": 5})
    take_offline(rig, "b")
    rig.submit()
    rig.silent.clear()
    rig.wait(1)
    assert rig.maps() == [("a", ["d/x"]), ("b", ["d/y"])]


def test_allow_missing_lists_what_it_went_without(rig):
    rig.node("a", {"d/x": 5})
    rig.node("b", {"d/y": 5})
    rig.remembered["b"] = ["d/y"]
    take_offline(rig, "b")
    rig.submit(wait_for_nodes=0, allow_missing=True)
    rig.finish_all()
    assert rig.ended["job"].summary.missed == ("d/y", "whatever else b holds (it is offline)")


@pytest.mark.parametrize(("remembered", "starts"), [(["d/x"], True), (["d/x", "d/y"], False)])
def test_an_offline_mirror_holds_up_nothing_if_its_files_live_elsewhere(rig, remembered, starts):
    rig.node("a", {"d/x": 5})
    rig.node("b", {"d/x": 5}, roots=MIRROR)
    rig.remembered["b"] = remembered
    take_offline(rig, "b")
    rig.submit()
    assert bool(rig.running) == starts


def test_an_offline_node_with_other_roots_does_not_matter(rig):
    rig.node("a", {"d/x": 5})
    rig.node("b", roots=(RootInfo("other", "/other"),))
    take_offline(rig, "b")
    rig.submit()
    assert rig.maps() == [("a", ["d/x"])]


def test_an_untrusted_script_never_reaches_a_node_that_cannot_confine_it(rig):
    rig.node("a", {"d/x": 5}, confined=False)
    rig.submit(trusted=False, wait_for_nodes=0)
    assert "a: it cannot confine scripts" in rig.error


def asked(rig, kind):
    """The node of each such question that was sent."""
    asks = [send for send in rig.sent if isinstance(send.message, Ask)]
    return [send.node for send in asks if isinstance(send.message.question, kind)]


def test_a_node_that_cannot_load_scripts_does_not_fail_the_job(rig):
    rig.refusals["a"] = Failure("node", "a runner could not start")
    rig.node("a")
    rig.node("b", {"d/x": 10})
    rig.submit()
    rig.wait(10)
    rig.finish_all()
    assert rig.succeeded


def test_a_script_that_crashes_as_it_loads_is_not_tried_on_every_node(rig):
    for name in "abcdefgh":
        rig.refusals[name] = Failure("crash", "it died")
        rig.node(name)
    rig.submit()
    rig.wait(10)
    assert rig.error == "it died"
    assert len(asked(rig, Inspect)) == len(set(asked(rig, Inspect))) == 3


def test_an_output_folder_is_looked_for_under_read_only_roots_too(rig):
    rig.node("a", {"d/x": 10}, roots=(RootInfo("d", "/d"), RootInfo("out", "/o", writable=True)))
    rig.node("b", roots=(RootInfo("out", "/o"),))
    rig.submit(output="out/new")
    assert asked(rig, ListFiles) == ["a", "b"]


def test_waiting_for_a_slow_answer_does_not_go_through_the_files_again(rig, monkeypatch):
    rig.node("a", {"d/x": 10})
    rig.node("b", {"d/x": 10})
    answer = rig.handle
    rig.handle = lambda event: None if "Hashed" in repr(event) else answer(event)
    rig.submit()
    monkeypatch.delattr(Dataset, "matching")
    monkeypatch.delattr(Dataset, "empty_patterns")
    monkeypatch.delattr(Found, "needs_hashing")
    rig.wait(300)
    assert rig.scheduler.summary("job").waiting == "comparing copies on a, b"
    assert 10 < asked(rig, HashFiles).count("a") < 30


def test_the_wait_for_a_node_starts_when_it_goes_missing(rig):
    rig.node("a", {"d/x": 10})
    rig.node("b", {"d/x": 10})
    answer = rig.handle
    rig.handle = lambda event: None if "Hashed" in repr(event) else answer(event)
    rig.submit(wait_for_nodes=30)
    rig.wait(60)
    take_offline(rig, "b")
    assert not rig.ended
    rig.wait(30)
    assert "offline" in rig.error


def test_allow_missing_does_not_go_on_with_part_of_a_side_input(rig):
    rig.node("a", {"d/x": 10, "d/table/1": 10})
    rig.node("b")
    rig.remembered["b"] = ["d/table/2"]
    take_offline(rig, "b")
    rig.submit("d/x", sides={"table": "d/table"}, allow_missing=True, wait_for_nodes=0)
    assert rig.error == "no reachable copy of d/table/2, which is part of a side input"
