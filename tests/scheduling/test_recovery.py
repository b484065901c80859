"""The rules for each kind of failure."""

import pytest

from mrjobs import limits
from mrjobs.protocol.files import OutputFile
from mrjobs.protocol.messages import Ask, Publish, Report, Tidy
from mrjobs.protocol.work import Failure, Outcome, Span
from mrjobs.scheduling import events
from mrjobs.scheduling.plans import PastAttempt
from tests.scheduling.rig import LEASE, MAP_ONLY

BOTH = {"d/x": 100, "d/y": 100}


@pytest.fixture
def pair(rig):
    rig.node("a", BOTH)
    rig.node("b", BOTH)
    return rig


def killed(rig):
    return {id for send in rig.sent if isinstance(send.message, Tidy) for id in send.message.kill}


def test_a_script_error_fails_the_job_at_once_and_stops_the_other_tasks(pair):
    pair.submit(partition_max=1)
    first, second = pair.running
    pair.finish(first, failure=Failure("script", "ZeroDivisionError"))
    assert pair.error == "ZeroDivisionError"
    assert killed(pair) == {second.id}


def test_a_crash_is_retried_elsewhere_up_to_max_attempts(pair):
    pair.submit("d/x", max_attempts=3)
    while pair.running:
        pair.finish(pair.running[0], failure=Failure("crash", "the runner exited"))
    assert [node for node, _ in pair.launches][:2] == ["a", "b"]
    assert "failed 3 times" in pair.error


def test_a_repeated_report_counts_once(pair):
    pair.submit(partition_max=1)
    first = pair.running[0]
    for _ in range(2):
        pair.handle(Report(first.node, first.id, Outcome(counters={"n": 5})))
    pair.finish_all()
    assert pair.ended["job"].summary.counters == {"n": 5}


def test_a_launch_that_a_node_does_not_mention_is_sent_again(pair):
    pair.submit("d/x")
    pair.now += 3
    pair.beat("a", running=())
    assert [work.attempt for _, work in pair.launches] == [pair.running[0].id] * 2


def test_leases_do_not_run_out_while_the_coordinator_hears_nothing_at_all(pair):
    pair.submit(partition_max=1)
    pair.now += 10 * LEASE
    pair.handle(events.Tick())
    assert len(pair.launches) == len(pair.running) == 2


def test_output_lost_with_its_node_is_made_again_and_counted_once(pair):
    pair.submit(partition_max=1)
    pair.finish(pair.running[0], counters={"n": 1})
    pair.silent.add("a")
    pair.wait(LEASE + 1)
    while pair.running:
        pair.finish(pair.running[0], counters={"n": 1})
    assert [node for node, _ in pair.maps()] == ["a", "b", "b"]
    assert pair.ended["job"].summary.counters == {"n": 3}


@pytest.mark.parametrize(("digest", "reduces"), [("same", 3), ("different", 4)])
def test_readers_run_again_only_if_remade_output_differs(pair, digest, reduces):
    pair.submit("d/x", reducers=2)
    producer = pair.running[0]
    pair.finish(producer)
    lucky, unlucky = pair.running
    pair.finish(lucky)
    pair.finish(unlucky, failure=Failure("fetch", "damaged", sources=(producer.id,)))
    assert [attempt.node for attempt in pair.running] == ["b"]
    pair.finish(pair.running[0], digest=digest)
    pair.finish_all()
    assert pair.succeeded
    assert sum(work.stage == 1 for _, work in pair.launches) == reduces


def test_reducers_go_to_an_unreachable_node_that_alone_holds_the_files(rig):
    rig.node("a", {"d/x": 100})
    rig.node("b")
    rig.submit(reducers=2)
    producer = rig.running[0]
    rig.finish(producer)
    on_b = next(attempt for attempt in rig.running if attempt.node == "b")
    failure = Failure("fetch", "no answer", sources=(producer.id,), unreachable=("a",))
    rig.finish(on_b, failure=failure)
    rig.finish_all()
    assert rig.succeeded
    assert [node for node, _ in rig.launches] == ["a", "a", "b", "a"]


def test_with_the_only_copy_gone_the_job_fails_naming_the_file(rig):
    rig.node("a", {"d/x": 100})
    rig.node("b", {"d/y": 100})
    rig.submit(wait_for_nodes=5)
    rig.silent.add("a")
    rig.wait(LEASE + 7)
    assert rig.error == "no reachable copy of d/x (held by a)"


def test_allow_missing_drops_a_lost_file_whole(rig):
    rig.node("a", {"d/x.txt": 100})
    rig.node("b", {"d/y.txt": 10})
    rig.submit(
        shape=MAP_ONLY, split_size=50, wait_for_nodes=0, allow_missing=True, locality="strict"
    )
    on_a, on_b = rig.running
    rig.finish(on_a)
    rig.finish(on_b)
    rig.silent.add("a")
    rig.wait(LEASE + 2)
    assert rig.ended["job"].summary.missed == ("d/x.txt",)
    assert [part.attempt for part in rig.ended["job"].manifest.parts] == [on_b.id]


@pytest.mark.parametrize(
    ("packing", "missed"),
    [
        ({"partition_max": 1}, ("d/y", "d/z")),
        ({"split_size": 50}, ("d/y", "d/z")),
        ({"partition_max": 2}, ("d/x", "d/y", "d/z")),
    ],
)
def test_allow_missing_drops_a_file_from_every_input_or_none(rig, packing, missed):
    rig.node("a", {"d/x": 100, "d/y": 100, "d/z": 100})
    rig.node("b", {"d/other": 10})
    options = {"wait_for_nodes": 0, "allow_missing": True, "locality": "strict"} | packing
    rig.submit(shape=MAP_ONLY, inputs={"left": ("d/*",), "right": ("d/y",)}, **options)
    rig.finish(next(attempt for attempt in rig.running if attempt.node == "b"))
    while all(piece.input == "left" for piece in rig.running[0].task.plan.pieces):
        rig.finish(rig.running[0])
    rig.silent.add("a")
    rig.wait(LEASE + 2)
    ended = rig.ended["job"]
    parts = {part.attempt for part in ended.manifest.parts}
    read = {p.file.path for _, work in rig.launches if work.attempt in parts for p in work.pieces}
    assert ended.summary.missed == missed
    assert read == {"d/other", "d/x"} - set(missed)


def test_a_node_that_keeps_failing_is_rested(rig):
    many = {f"d/{n}": 100 for n in range(9)}
    rig.node("a", many)
    rig.node("b", many)
    rig.submit(partition_max=1)
    while on_a := [attempt for attempt in rig.running if attempt.node == "a"]:
        rig.finish(on_a[0], failure=Failure("node", "the disk is full"))
    rig.finish_all()
    assert rig.succeeded
    assert sum(node == "a" for node, _ in rig.launches) == 3


def test_a_straggler_gets_one_backup_and_the_loser_is_stopped(pair):
    pair.submit(partition_max=1)
    slow, quick = pair.running
    pair.now += 0.5
    pair.finish(quick)
    pair.wait(8)
    [backup] = [attempt for attempt in pair.running if attempt is not slow]
    assert backup.task is slow.task and backup.reason.startswith("backup")
    pair.finish(backup)
    assert slow.id in killed(pair)


def test_an_error_is_believed_only_from_a_confirmed_start_and_gets_its_true_line(rig):
    rig.node("a", {"d/x.csv": 100}, slots=2)
    rig.submit(split_size=50)
    first, second = rig.running
    bad_row = Failure("input", "a bad row", path="d/x.csv", line=2)
    rig.finish(second, failure=bad_row, span=Span(52, 0, 0))
    assert not rig.ended
    rig.finish(first, span=Span(0, 60, 7))
    [again] = rig.running
    [piece] = rig.work_of(again).pieces
    assert (piece.start, piece.exact) == (60, True)
    rig.finish(again, failure=bad_row, span=Span(60, 0, 0))
    assert rig.ended["job"].failure.line == 9


@pytest.mark.parametrize(("allowed", "succeeds"), [(4, True), (3, False)])
def test_bad_records_are_limited_over_the_whole_job(pair, allowed, succeeds):
    pair.submit(shape=MAP_ONLY, partition_max=1, max_bad_records=allowed)
    for attempt, path in zip(pair.running, BOTH, strict=True):
        bad = tuple(Failure("input", "bad", path=path, line=line) for line in (1, 2))
        pair.finish(attempt, bad_records=bad)
    assert pair.succeeded == succeeds
    assert len(pair.ended["job"].bad_records) == 4
    assert succeeds or "more than 3 bad records" in pair.error


def test_an_output_is_published_with_one_manifest_of_the_committed_parts(pair):
    pair.submit(shape=MAP_ONLY, partition_max=1, output="d/out")
    attempts = pair.running
    for attempt in attempts:
        pair.finish(attempt, files=(OutputFile(f"part-{attempt.task.index}", 7),))
    asks = {s.node: s.message.question for s in pair.sent if isinstance(s.message, Ask)}
    assert pair.succeeded
    for attempt in attempts:
        question = asks[attempt.node]
        assert isinstance(question, Publish)
        assert question.attempts == {f"part-{attempt.task.index}": attempt.id}
        assert question.manifest.files == (
            OutputFile("part-0", 7, "a"),
            OutputFile("part-1", 7, "b"),
        )


def test_a_job_with_too_many_counters_fails(rig):
    rig.node("a", {f"d/{n}": 10 for n in range(12)})
    rig.submit(partition_max=1)
    while rig.running:
        names = (f"{rig.running[0].id}-{n}" for n in range(limits.COUNTERS_PER_TASK))
        rig.finish(rig.running[0], counters=dict.fromkeys(names, 1))
    assert "at most 10,000 counters" in rig.error
    assert len(rig.ended["job"].summary.counters) == limits.COUNTERS_PER_JOB


def test_a_node_that_cannot_read_a_task_from_afar_does_not_keep_taking_it(rig):
    rig.node("a", BOTH)
    rig.node("b")
    rig.submit(partition_max=1)
    for _ in range(20):
        rig.wait(0.5)
        for attempt in [attempt for attempt in rig.running if attempt.node == "b"]:
            rig.finish(attempt, failure=Failure("read", "no side input", unreachable=("gone",)))
    assert [node for node, _ in rig.maps()] == ["a", "b"]
    rig.finish_all()
    assert rig.succeeded


def test_files_dropped_before_publishing_began_stay_dropped_on_resuming(rig):
    rig.node("a", {"d/x": 10})
    rig.node("b", {"d/y": 10})
    options = {"allow_missing": True, "wait_for_nodes": 1, "locality": "strict"}
    rig.submit(shape=MAP_ONLY, output="d/out", **options)
    job = rig.scheduler.world.jobs["job"]
    done = next(attempt for attempt in rig.running if attempt.node == "a")
    rig.finish(done, files=(OutputFile("part-0", 1),))
    rig.silent.add("b")
    rig.wait(LEASE + 3)
    assert job.plan.publishing
    rig.silent.clear()
    rig.wait(1)
    rig.launches.clear(), rig.ended.clear()
    past = PastAttempt(
        id=done.id, stage=0, index=0, number=1, run=1, node="a", incarnation=1, slot=0,
        state="succeeded", started=0, finished=0, outcome=done.outcome,
    )  # fmt: skip
    plans = [[task.plan for task in job.stages[0].tasks]]
    rig.handle(events.JobResumed(job.request, job.plan, plans, [past]))
    assert rig.launches == []
    assert rig.succeeded
    assert rig.ended["job"].summary.missed == ("d/y",)
