"""Messages may be lost, repeated or late."""

from pathlib import Path

import psutil
import pytest

from mrjobs.limits import MB
from mrjobs.protocol.files import OutputManifest
from mrjobs.protocol.messages import (
    Ask,
    Browse,
    Dismiss,
    HashFiles,
    Inspect,
    ListFiles,
    Publish,
    Published,
    Tidy,
    TrySample,
)
from mrjobs.protocol.work import Program, Source
from tests.runner.works import COPY_LINES, COUNT_WORDS, mapper, program, work
from tests.support.waiting import wait_until

WAIT = """
    print("waiting")
    while not os.path.exists(job.args["gate"]):
        time.sleep(0.01)
    emit("time", time.monotonic_ns())
"""


def held(host, gate):
    return host.launch(work(mapper(WAIT, {"gate": str(gate.path)}), host.file))


def await_log(host, *tasks):
    logs = {}

    def all_logged():
        logs.update({each.attempt: each.log for each in host.heartbeat().running if each.log})
        return all(task.attempt in logs for task in tasks)

    wait_until(all_logged, "the scripts to start")
    return logs


def test_a_repeated_launch_runs_once_and_repeats_its_report(a, gate):
    task = held(a, gate)
    assert await_log(a, task)[task.attempt] == "waiting\n"
    assert [each.log for each in a.heartbeat().running] == [None]
    a.launch(task)
    gate.open()
    first = a.outcome(task)
    wait_until(a.agent.is_idle)
    assert a.reports(task) == [first]
    assert a.reports(a.launch(task)) == [first, first]


def test_late_launches_run_nothing(a):
    killed, stale, released = (work(program(COPY_LINES), a.file) for _ in range(3))
    a.run(released)
    wait_until(a.agent.is_idle)
    a.agent.handle(Tidy(kill=(killed.attempt,), release=(released.program.job,)))
    a.launch(killed), a.launch(stale, incarnation=4), a.launch(released)
    assert a.agent.is_idle()
    assert not a.reports(stale)
    assert [a.reports(task)[-1].failure.kind for task in (killed, released)] == ["cancelled"] * 2


def test_only_recent_outcomes_are_remembered(a, monkeypatch):
    monkeypatch.setattr("mrjobs.node.launches.OUTCOMES_REMEMBERED", 1)
    a.agent.handle(Tidy(release=a.heartbeat().jobs))
    old, new = (work(program(COPY_LINES), a.file) for _ in range(2))
    a.run(old), a.run(new)
    wait_until(a.agent.is_idle)
    assert a.reports(a.launch(old))[-1].failure.kind == "cancelled"
    assert a.reports(a.launch(new))[-1].failure is None


def test_logs_take_turns_in_heartbeats(a, gate, monkeypatch):
    monkeypatch.setattr("mrjobs.node.launches.LOGS_PER_HEARTBEAT", 1)
    tasks = held(a, gate), held(a, gate)
    wait_until(lambda: sum(bool(each.log.size) for each in a.site.pool.busy().values()) == 2)
    beats = [[each.attempt for each in a.heartbeat().running if each.log] for _ in tasks]
    assert sorted(beats) == sorted([task.attempt] for task in tasks)
    gate.open()
    wait_until(a.agent.is_idle)


def test_full_slots_hold_back_launches_but_not_questions(a, gate):
    tasks = held(a, gate), held(a, gate)
    await_log(a, *tasks)
    third = a.launch(work(program(COPY_LINES), a.file))
    assert len(a.ask(Inspect(program(COUNT_WORDS))).shape.stages) == 2
    sample = a.ask(TrySample(work(program(COUNT_WORDS), a.file), 1)).sample
    assert [key for key, _ in sample.pairs] == ["'a'", "'b'", "'a'"]
    assert not a.reports(third)
    a.agent.handle(Tidy(kill=(tasks[0].attempt,)))
    assert a.outcome(tasks[0]).failure.kind == "cancelled"
    assert a.outcome(third).failure is None
    gate.open()
    assert a.outcome(tasks[1]).failure is None


def test_a_script_that_hangs_as_it_loads_can_be_stopped(a):
    ask = Ask("hangs", Inspect(program("import time; time.sleep(600)")), "hanging")
    a.agent.handle(ask)
    wait_until(a.site.pool.busy)
    a.agent.handle(Tidy(release=("hanging",)))
    assert a.reply(ask).failure.kind == "cancelled"


def test_one_owners_hanging_scripts_leave_threads_for_the_others(new_host, monkeypatch):
    monkeypatch.setattr("mrjobs.node.questions.SCRIPT_THREADS", 2)
    monkeypatch.setattr("mrjobs.node.questions.SCRIPTS_PER_OWNER", 1)
    host = new_host()
    hangs = program("import time; time.sleep(600)", owner="1")
    asks = [Ask(name, Inspect(hangs), "hanging") for name in "xy"]
    for ask in asks:
        host.agent.handle(ask)
    assert host.ask(Inspect(program(COUNT_WORDS, owner="2"))).shape
    host.agent.handle(Tidy(release=("hanging",)))
    assert [host.reply(ask).failure.kind for ask in asks] == ["cancelled"] * 2


def test_a_node_that_is_stopping_uses_up_no_attempts(new_host, gate):
    host = new_host()
    running = held(host, gate)
    await_log(host, running)
    host.agent.abandon_work()
    late = host.launch(work(program(COPY_LINES), host.file))
    wait_until(host.agent.is_idle)
    assert host.reports(running) == host.reports(late) == []


def test_only_this_incarnation_or_a_later_one_is_dismissed(a):
    a.agent.handle(Dismiss(4, "old"))
    a.agent.handle(Dismiss(5, "drained"))
    assert a.dismissals == ["drained"]


def test_questions_about_files(a):
    files = [a.write("same", f"asked/{name}") for name in "xy"]
    listing = a.ask(ListFiles(("data/files/asked",))).listing
    assert [entry.path for entry in listing.files] == [file.path for file in files]
    assert [entry.name for entry in a.ask(Browse("data/files/asked", 9)).entries] == ["x", "y"]
    hashing = HashFiles({file.path: file.copies["a"] for file in files})
    assert len(set(a.ask(hashing).digests.values())) == 1
    assert a.ask(HashFiles({"data/gone": files[0].copies["a"]})).failure.kind == "input"


def test_output_survives_a_late_kill_and_a_restart_until_released(new_host):
    before = new_host()
    job = program(COUNT_WORDS)
    task = work(job, before.file, final=False)
    before.run(task)
    before.agent.handle(Tidy(kill=(task.attempt,)))
    before.site.pool.close()
    after = new_host(folder=before.data)
    assert after.heartbeat().jobs == (job.job,)
    assert (
        dict(after.pairs(work(job, stage=1, sources=(Source(task.attempt, "c", (0,)),))))["a"] == 3
    )
    after.agent.handle(Tidy(release=(job.job,)))
    wait_until(lambda: not list((after.config.folder / "scratch").iterdir()), "the clean-up")
    assert after.heartbeat().jobs == ()
    assert not list(after.config.folder.glob("runners/*/given/*"))


@pytest.mark.parametrize(
    "leftover",
    [
        "subprocess.Popen(['sleep', '600'])",
        "import threading; threading.Thread(target=time.sleep, args=(600,)).start()",
        "open('litter', 'wb').write(bytes(20_000_000))",
    ],
)
def test_what_a_job_leaves_in_a_runner_goes_with_the_job(a, leftover):
    ((pid, folder),) = a.emitted(f"{leftover}; emit(os.getpid(), os.getcwd())", job="j").items()
    wait_until(a.agent.is_idle)
    a.agent.handle(Tidy(release=("j",)))
    wait_until(lambda: not psutil.pid_exists(pid) and not Path(folder).exists(), "the clean-up")


def test_staged_output_is_published_or_discarded(a):
    before = set(a.real("data/files").rglob("*"))
    dropped, kept = (work(program(COPY_LINES, output=f"data/files/{n}"), a.file) for n in "pq")
    a.run(dropped)
    a.agent.handle(Tidy(release=(dropped.program.job,)))
    wait_until(lambda: set(a.real("data/files").rglob("*")) == before, "the discard")
    (file,) = a.run(kept).files
    manifest = OutputManifest(job=kept.program.job, files=(file,))
    for _ in range(2):
        assert a.ask(Publish("data/files/q", manifest, {file.name: kept.attempt})) == Published()
    assert (file.node, file.size) == ("a", a.real(f"data/files/q/{file.name}").stat().st_size)


def test_a_result_waits_for_a_restarting_server_but_not_for_an_ended_job(a, server):
    job = program(COPY_LINES)
    a.run(work(job, a.file))
    server.answers = [(503, b"starting")]
    assert len(a.pairs(work(job, a.file))) == 2
    server.answers = [(410, b"the job is over")]
    assert a.run(work(job, a.file)).failure.kind == "cancelled"
    server.answers = [(507, b"the server's disk is full")]
    failure = a.run(work(job, a.file)).failure
    assert failure.kind == "node"
    assert "disk is full" in failure.message


def test_what_a_node_refuses_to_run(new_host, b):
    host = new_host(local_only=True, memory=300 * MB)
    job = program(COUNT_WORDS)
    assert "--local-only" in host.run(work(job, b.file, final=False)).failure.message
    assert "--local-only" in host.run(work(job, stage=1)).failure.message
    assert "not valid" in host.run(work(program(COPY_LINES, job=".."), host.file)).failure.message
    host.site.confined = False
    untrusted = program(COPY_LINES, trusted=False)
    assert "cannot confine" in host.run(work(untrusted, host.file)).failure.message
    assert "cannot confine" in host.ask(Inspect(untrusted)).failure.message
    assert host.ask(Inspect(Program(job="j", builtin="wordcount", trusted=False))).shape
    greedy = mapper("held = b'x' * 400_000_000; time.sleep(600)", memory=900 * MB)
    assert "300 MB; this host allows no more" in host.run(work(greedy, host.file)).failure.message
