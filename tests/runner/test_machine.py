import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from mrjobs.limits import LOG_BYTES_PER_ATTEMPT, MB
from mrjobs.protocol.files import DataFile, OutputManifest
from mrjobs.protocol.messages import Inspect, ListFiles, Publish, Published
from mrjobs.protocol.work import Piece, Program, Side, Source
from mrjobs.runner.machine import NODE, Machine
from mrjobs.runner.replay import run_here
from mrjobs.storage.namespace import Namespace
from tests.runner.works import COUNT_WORDS, UPLOADS, mapper, pairs_in, program, upload, work
from tests.support.waiting import wait_until


class Bench:
    def __init__(self, folder: Path, **options) -> None:
        self.folder = folder
        self.echoed: list[str] = []
        namespace = Namespace.of_filesystem()
        self.machine = Machine(folder, namespace, UPLOADS, 2, echo=self.echoed.append, **options)
        self.file = self.write(folder / "words.txt", "a b a\nc a\n")

    def write(self, path: Path, text: str) -> DataFile:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        (entry,) = self.machine.answer(ListFiles((str(path),))).listing.files
        return DataFile(entry.path, entry.stamp.size, {NODE: entry.stamp}, holders=(NODE,))

    def pairs(self, task) -> list[tuple]:
        outcome = self.machine.run(task)
        assert outcome.failure is None, outcome.failure
        return pairs_in(self.folder / "outputs", task, outcome.records_out)

    def emitted(self, body: str, *files: DataFile, **fields) -> dict:
        return dict(self.pairs(work(mapper(body, **fields), *files or [self.file])))

    def failure(self, body: str, *files: DataFile, **fields):
        return self.machine.run(work(mapper(body, **fields), *files or [self.file])).failure

    def count_words(self, job: Program) -> dict:
        mapping = work(job, self.file, final=False)
        assert self.machine.run(mapping).failure is None
        return dict(self.pairs(work(job, stage=1, sources=(Source(mapping.attempt, NODE, (0,)),))))


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    made = Bench(tmp_path_factory.mktemp("machine"))
    with made.machine:
        yield made


def test_a_tiny_job_loads_its_script_once(bench):
    job = program(COUNT_WORDS + "    print('loading')\n")
    bench.echoed.clear()
    assert len(bench.machine.answer(Inspect(job)).shape.stages) == 2
    assert bench.count_words(job) == {"a": 3, "b": 1, "c": 1}
    assert "".join(bench.echoed) == "loading\n"


def test_a_builtin_runs(bench):
    assert bench.count_words(Program(job="builtin", builtin="wordcount"))["a"] == 3


def test_a_runner_is_niced_apart_and_stays_warm_for_its_owner_only(bench):
    body = "emit('who', (os.getpid(), os.getpgid(0), os.nice(0)))"
    first, again = (bench.emitted(body)["who"] for _ in range(2))
    assert first == again
    assert first[1] != os.getpgid(0)
    assert first[2] > os.nice(0) or first[2] == 19
    assert bench.emitted(body, owner="another")["who"][0] != first[0]


def test_the_scripts_exception_keeps_the_runner(bench):
    before = bench.emitted("emit('pid', os.getpid())")
    assert bench.failure("1 / 0").kind == "script"
    assert bench.emitted("emit('pid', os.getpid())") == before


@pytest.mark.parametrize(
    ("body", "words"),
    [("os._exit(3)", "status 3"), ("os.kill(os.getpid(), signal.SIGSEGV)", "SIGSEGV")],
)
def test_a_crash_says_how_and_keeps_the_last_words(bench, body, words):
    outcome = bench.machine.run(work(mapper(f"print('last words')\n{body}"), bench.file))
    assert (outcome.failure.kind, outcome.log) == ("crash", "last words\n")
    assert words in outcome.failure.message


def test_a_timeout_ends_even_a_child_that_left_the_group(bench, tmp_path):
    body = f"""
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        open({str(tmp_path / "pids")!r}, "w").write(f"{{os.getpid()}} {{child.pid}}")
        while True: pass
    """
    failure = bench.failure(body, timeout=1.5)
    assert failure.kind == "limit"
    assert "1.5 seconds" in failure.message
    pids = list(map(int, (tmp_path / "pids").read_text().split()))
    wait_until(lambda: not any(map(psutil.pid_exists, pids)), "its processes to end")


@pytest.mark.parametrize(
    "body",
    [
        "held = b'x' * 400_000_000; time.sleep(600)",
        "subprocess.run([sys.executable, '-c', 'import time; h = b\"x\" * 400_000_000; time.sleep(600)'])",  # noqa: E501
    ],
)
def test_memory_is_limited_children_included(bench, body):
    failure = bench.failure(body, memory=300 * MB)
    assert failure.kind == "limit"
    assert "300 MB" in failure.message


def test_killing_stops_a_running_attempt_and_a_late_one(bench):
    task = work(mapper("while True: job.progress(0.5); time.sleep(0.01)"), bench.file)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(bench.machine.run, task)
        wait_until(lambda: bench.machine.progress(task.attempt) == 0.5, "progress")
        bench.machine.kill(task.attempt)
        assert running.result().failure.kind == "cancelled"
    late = work(mapper("pass"), bench.file)
    bench.machine.kill(late.attempt)
    assert bench.machine.run(late).failure.kind == "cancelled"


def test_the_log_keeps_both_ends_within_its_limit(bench):
    body = "print('first'); os.write(2, b'\\0\\xff' + b'x' * 3_000_000); print('last', end='')"
    log = bench.machine.run(work(mapper(body), bench.file)).log
    assert log.startswith("first\n\ufffd\ufffdxx")
    assert log.endswith("xxlast")
    assert "bytes of log left out" in log
    assert len(log) <= LOG_BYTES_PER_ATTEMPT


def test_a_mapper_gets_files_as_listed_under_their_own_names(bench, tmp_path):
    rotated = bench.write(tmp_path / "rotated.log", "old\n")
    grown = bench.write(tmp_path / "grown.log", "1\n")
    (tmp_path / "rotated.log").rename(tmp_path / "rotated.log.1")
    (tmp_path / "rotated.log").write_text("new\n")
    with (tmp_path / "grown.log").open("a") as file:
        file.write("2\n")
    found = bench.emitted("for f in files: emit(f.name, f.read_text())", rotated, grown)
    assert found == {"rotated.log": "old\n", "grown.log": "1\n"}


def test_a_file_truncated_during_the_task_fails_it(bench, tmp_path):
    file = bench.write(tmp_path / "short.txt", "1\n2\n")
    failure = bench.failure("os.truncate(files[0], 2); emit(1, files[0].read_text())", file)
    assert (failure.kind, failure.path) == ("input", file.path)


def test_sides_and_shipped_files(bench, tmp_path):
    members = tuple(bench.write(tmp_path / "lookup" / name, name) for name in ("a", "deep/b"))
    sides = {
        "many": Side(f"{tmp_path}/lookup/", members),
        "one": Side(members[0].path, members[:1]),
    }
    body = """
        import helper
        emit("helper", helper.VALUE)
        emit("one", (job.side("one").name, job.side("one").read_text()))
        emit("many", (job.side("many") / "deep/b").read_text())
    """
    found = bench.emitted(body, sides=sides, files=(upload("helper.py", b"VALUE = 7"),))
    assert found == {"helper": 7, "one": ("a", "a"), "many": "deep/b"}


def test_output_is_hidden_until_published(bench, tmp_path):
    folder = tmp_path / "out"
    task = work(mapper("emit('k', 1)", output=str(folder), output_format="csv"), bench.file)
    (file,) = bench.machine.run(task).files
    assert not folder.exists()
    manifest = OutputManifest(job=task.program.job, files=(file,))
    reply = bench.machine.answer(Publish(str(folder), manifest, {file.name: task.attempt}))
    assert reply == Published()
    assert (folder / file.name).read_text().split() == ["key,value", "k,1"]


def test_closing_leaves_no_process_or_file(tmp_path):
    made = Bench(tmp_path)
    pid = made.emitted("emit('pid', os.getpid())")["pid"]
    made.machine.close()
    assert not psutil.pid_exists(pid)
    assert not list((tmp_path / "runners").iterdir())


def test_a_runner_that_cannot_start_is_the_hosts_failure(tmp_path, monkeypatch):
    (tmp_path / "polars.py").write_text("raise ImportError('broken install')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    made = Bench(tmp_path / "machine")
    with made.machine:
        failure = made.failure("pass")
    assert failure.kind == "node"
    assert "broken install" in failure.message


def test_in_process_uses_this_process_and_thread(tmp_path):
    made = Bench(tmp_path, in_process=True)
    with made.machine:
        found = made.emitted("import threading; emit(os.getpid(), threading.get_ident())")
        assert made.count_words(program(COUNT_WORDS))["a"] == 3
    assert found == {os.getpid(): threading.get_ident()}


def test_replay_raises_the_scripts_own_exception(bench):
    def read(file, offset, length):
        return Path(file.path).read_bytes()[offset : offset + length]

    modules = set(sys.modules)
    with pytest.raises(KeyError, match="a b a"):
        run_here(work(mapper("raise KeyError(files[0].read_text())"), bench.file), UPLOADS, read)
    assert run_here(work(mapper("emit(1, 1)"), bench.file), UPLOADS, read).records_out == 1
    assert "job" not in set(sys.modules) - modules


def test_in_process_raises_for_the_script_but_not_for_a_splits_wrong_guess(tmp_path):
    script = "def map_record(row, emit): emit(int(row['id']), 1)\nreducer = None"
    made = Bench(tmp_path, in_process=True)
    file = made.write(tmp_path / "quoted.csv", 'id,t\n1,"p\nx,q\ny,r"\n2,s\n')
    job = program(script)
    splits = [Piece(file, "", start, start + 4, start) for start in range(0, file.size, 4)]
    with made.machine:
        assert [k for p in splits for k, _ in made.pairs(work(job, pieces=(p,)))] == [1, 2]
        with pytest.raises(ZeroDivisionError):
            made.failure("1 / 0")


@pytest.mark.parametrize(("free", "kind"), [(1 << 30, "crash"), (4096, "node")])
def test_a_script_blames_the_host_only_if_its_disk_is_full(bench, monkeypatch, free, kind):
    usage = shutil.disk_usage(".")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    failure = bench.failure("import errno; raise OSError(errno.ENOSPC, 'no room')")
    assert (failure.kind, "no room" in failure.message) == (kind, True)


@pytest.mark.parametrize(
    "fields",
    [
        "records_in=2**64 - 1",
        "output_bytes=-1",
        "counters=dict.fromkeys(map(str, range(5000)), 1)",
        "bad_records=(Failure('script', 'none is allowed'),)",
        "failure=Failure('script', 'x' * 100_000)",
        "failure=Failure('script', '', line=2**63)",
        "failure=Failure('read', '', unreachable=('other',))",
        "failure=Failure('fetch', '', sources=('no such attempt',))",
    ],
)
def test_an_outcome_that_the_engine_could_not_have_given_fails_the_script(bench, fields):
    body = f"""
        from mrjobs.engine import task
        from mrjobs.protocol.work import Failure, Outcome

        def once(**real):
            task.Outcome = Outcome
            return Outcome(**real | dict({fields}))

        task.Outcome = once
    """
    failure = bench.failure(body)
    assert (failure.kind, "altered" in failure.message) == ("script", True)
