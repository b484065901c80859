"""`mrjobs run`, as a shell sees it."""

import json
import signal
import subprocess

import psutil
import pytest

from tests.support import processes
from tests.support.waiting import wait_until

NUMBERS = """
    from mrjobs import agg

    def map_line(line, emit):
        print("reading", line)
        emit("total", int(line))

    reducer = agg.sum
"""


def test_output_is_only_the_result_and_skipped_records_are_told(command, write):
    write("job.py", NUMBERS), write("in.txt", "1\nx\n2\n")
    done = command("run", "job.py", "in.txt", "--max-bad-records", "1")
    assert (done.returncode, json.loads(done.stdout)) == (0, {"key": "total", "value": 3})
    for words in ("reading 2", "skipped 1 bad record", "in.txt, line 2"):
        assert words in done.stderr


def test_the_result_never_replaces_an_input(command, write, tmp_path):
    write("in.csv", "a\n")
    done = command("run", "wordcount", "*.csv", "-o", "./in.csv")
    assert (done.returncode, (tmp_path / "in.csv").read_text()) == (2, "a\n")
    assert "one of the files that the job reads" in done.stderr


@pytest.mark.parametrize("mode", [[], ["--debug"]])
def test_a_failure_shows_the_scripts_frames_and_not_ours(command, write, tmp_path, mode):
    write("job.py", NUMBERS), write("in.txt", "1\nx\x1b[2J\n"), write("out.csv", "as it was")
    done = command("run", "job.py", "in.txt", "-o", "out.csv", *mode)
    assert (done.returncode, done.stdout) == (1, "")
    assert 'emit("total", int(line))' in done.stderr and "ValueError" in done.stderr
    assert "mrjobs/engine" not in done.stderr and "mrjobs/cli" not in done.stderr
    assert (tmp_path / "out.csv").read_text() == "as it was"


def test_debug_tells_the_true_line_of_a_large_file(command, write):
    write("job.py", NUMBERS.replace('print("reading", line)', "pass"))
    write("in.txt", f"{1:>999}\n" * 3000 + "x\n")
    assert "in.txt, line 3001" in command("run", "job.py", "in.txt", "--debug").stderr


def test_debug_stops_at_a_breakpoint(command, write):
    write("job.py", NUMBERS.replace('print("reading", line)', "breakpoint()")), write("in.txt", "7")
    done = command("run", "job.py", "in.txt", "--debug", input="p line * 3\ncontinue\n")
    assert "'777'" in done.stderr
    assert json.loads(done.stdout) == {"key": "total", "value": 7}


def test_a_glob_that_matches_nothing_succeeds_and_says_so(command):
    done = command("run", "wordcount", "*.txt")
    assert (done.returncode, done.stdout) == (0, "")
    assert "dataset matched no files" in done.stderr


def test_a_terminal_gets_a_table_that_cannot_control_it(on_terminal, alone, write):
    write("in.txt", f"\x1b]0;owned\x07 {'A' * 200} " + " ".join(f"w{n}" for n in range(300)))
    shown = on_terminal(["run", "wordcount", "in.txt"], alone)
    header, first, long, *_ = shown[shown.index("key ") :].splitlines()
    assert header.split() == ["key", "value"]
    assert first.split() == ["\\x1b]0;owned\\x07", "1"]
    assert len(long) == 80 and "A…" in long
    assert "the first 200 of 302 rows" in shown


def start(env, folder, *words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*processes.MRJOBS, *words], env=env, cwd=folder, **pipes)


def test_a_closed_pipe_ends_it_quietly(alone, write, tmp_path):
    write("in.txt", " ".join(map(str, range(50_000))))
    unbuffered = alone | {"PYTHONUNBUFFERED": "1"}
    with start(unbuffered, tmp_path, "run", "wordcount", "in.txt") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_process_and_no_file(alone, write, tmp_path, number):
    write("in.txt", "x")
    write(
        "job.py",
        f"""
        import pathlib, time

        def map_line(line, emit):
            pathlib.Path({str(tmp_path / "begun")!r}).touch()
            time.sleep(600)

        reducer = None
        """,
    )
    with start(alone, tmp_path, "run", "job.py", "in.txt") as process:
        wait_until((tmp_path / "begun").exists, "the task to begin")
        runners = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        assert (*process.communicate(timeout=60), process.returncode) == (b"", b"", 128 + number)
    wait_until(lambda: not any(map(processes.is_alive, runners)), "the runners to end")
    assert not list((tmp_path / "scratch").iterdir())
