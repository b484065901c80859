"""The commands that talk to a server."""

import json
import re
import signal
import subprocess

import polars as pl
import pytest

from tests.api.gated import GATED
from tests.support import processes

NUMBERS = """
    from mrjobs import agg, job

    def map_line(line, emit):
        job.log("reading " + line)
        job.count("lines")
        emit("total", int(line))

    reducer = agg.sum
"""
AWKWARD = """
    def map_line(line, emit):
        emit((line, 2**70), {"nan": float("nan"), "low": float("-inf"), "text": "=é"})

    reducer = None
"""


@pytest.fixture
def numbers(cluster, folder):
    cluster.nodes["b"].write(f"{folder}/in.txt", "1\nx\n2\n")
    return folder


def succeeds(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def job_in(text):
    return re.search(r"job ([0-9a-f]{12})", text)[1]


def test_run_and_submit_print_the_same_strict_json(cluster, folder, tmp_path):
    file, script = cluster.write(f"{folder}/in.txt", "b\na\n"), cluster.script(AWKWARD)
    submitted = cluster.cli("submit", script, folder)
    assert succeeds(submitted) == succeeds(cluster.cli("run", script, file))
    assert json.loads(submitted.stdout.splitlines()[0], parse_constant=pytest.fail) == {
        "key": ["b", 2**70],
        "value": {"nan": "NaN", "low": "-Infinity", "text": "=é"},
    }
    succeeds(cluster.cli("result", job_in(submitted.stderr), "-o", tmp_path / "there.csv"))
    succeeds(cluster.cli("run", script, file, "-o", tmp_path / "here.csv"))
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_a_detached_job_is_followed_by_its_id(cluster, numbers, tmp_path):
    words = "submit", cluster.script(NUMBERS), numbers, "--max-bad-records", 1, "--name", numbers
    job = succeeds(cluster.cli(*words, "--detach")).removesuffix("\n")
    saved = cluster.cli("result", job, "-o", tmp_path / "out.parquet")
    assert succeeds(saved) == "" and "skipped 1 bad record" in saved.stderr
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [("total", 3)]
    status = json.loads(succeeds(cluster.cli("status", job, "--json")))
    expected = {"state": "succeeded", "skipped_records": 1, "counters": {"lines": 2}}
    assert status.items() >= expected.items()
    report = succeeds(cluster.cli("status", job))
    assert "lines = 2" in report and "skipped 1 bad record" in report
    assert "reading 2" in succeeds(cluster.cli("logs", job))
    assert re.search(r"in.txt +2 +ValueError", succeeds(cluster.cli("bad-records", job)))
    assert re.search(r"map 0 +1 +succeeded", succeeds(cluster.cli("status", job, "--attempts")))
    _, row = succeeds(cluster.cli("jobs", "--search", job)).splitlines()
    assert row.split()[:3] == [job, "succeeded", numbers]
    succeeds(cluster.cli("delete", job))
    assert cluster.cli("status", job).returncode == 2


def test_a_failure_is_replayed_in_the_debugger_and_then_fixed(cluster, numbers):
    failed = cluster.cli("submit", cluster.script(NUMBERS), numbers, "--arg", "year=2026")
    assert (failed.returncode, failed.stdout) == (1, "")
    job = job_in(failed.stderr)
    for words in ("in.txt, line 2", "record: x", f"mrjobs replay {job}"):
        assert words in failed.stderr
    replayed = cluster.cli("replay", job, input="p line * 3, job.args\nlist\nquit\n")
    assert replayed.returncode == 1 and "in.txt, line 2" in replayed.stderr
    assert (
        "('xxx', {'year': '2026'})" in replayed.stdout and 'job.count("lines")' in replayed.stdout
    )
    fixed = cluster.script(NUMBERS.replace("int(line)", "len(line)"), "fixed.py")
    tried = cluster.cli("replay", job, "--script", fixed)
    assert tried.returncode == 0 and "got through its 3 records" in tried.stderr


def test_a_replayed_split_tells_the_line_in_its_file(cluster, numbers):
    failed = cluster.cli("submit", cluster.script(NUMBERS), numbers, "--split-size", "2")
    replayed = cluster.cli("replay", job_in(failed.stderr), "--no-debugger")
    assert "in.txt, line 2" in replayed.stderr


def test_replay_runs_anothers_script_only_when_told_to(cluster, numbers):
    theirs = {"MRJOBS_TOKEN": cluster.add_user("replayed", scripts=True)}
    job = job_in(cluster.cli("submit", cluster.script(NUMBERS), numbers, env=theirs).stderr)
    refused = cluster.cli("replay", job)
    assert refused.returncode == 2 and "--trust" in refused.stderr
    assert "ValueError" in cluster.cli("replay", job, "--trust", "--no-debugger").stderr


def test_ctrl_c_cancels_a_submit_and_retry_resumes_it(cluster, numbers, gate):
    words = "submit", str(cluster.script(GATED)), numbers, "--arg", f"gate={gate.path}"
    with subprocess.Popen(
        [*processes.MRJOBS, *words], env=cluster.env, stderr=subprocess.PIPE, text=True
    ) as process:
        job = job_in(process.stderr.readline())
        process.send_signal(signal.SIGINT)
        assert f"mrjobs retry {job}" in process.stderr.read()
    assert process.returncode == 130
    assert cluster.cli("result", job).returncode == 1
    succeeds(cluster.cli("retry", job))
    succeeds(cluster.cli("cancel", job))
    gate.open()
    succeeds(cluster.cli("retry", job))
    assert len(succeeds(cluster.cli("result", job)).splitlines()) == 3


def test_a_terminal_shows_progress_and_then_a_table(cluster, numbers, gate, on_terminal):
    words = ["submit", cluster.script(GATED), numbers, "--arg", f"gate={gate.path}"]
    shown = on_terminal(words, cluster.env, when_shown="0 of 1 task", then=gate.open)
    assert shown.endswith("key  value\n1        1\nx        1\n2        1\n")


def test_ls_and_plan_name_the_holder(cluster, numbers):
    _, row = succeeds(cluster.cli("ls", numbers)).splitlines()
    assert row.split()[:3] == [f"{numbers}/in.txt", "6", "B"] and row.endswith("  b")
    [file] = json.loads(succeeds(cluster.cli("ls", numbers, "--json")))
    assert (file["size"], file["nodes"]) == (6, ["b"])
    assert succeeds(cluster.cli("ls")).split() == ["ROOT", "NODES", "data", "a,b"]
    _, task = succeeds(cluster.cli("plan", "wordcount", numbers)).splitlines()
    assert task.split()[:2] == ["0", "b"]


def test_nodes_and_their_tokens(cluster):
    nodes = json.loads(succeeds(cluster.cli("nodes", "--json")))
    assert {node["name"]: node["state"] for node in nodes} == {"a": "online", "b": "online"}
    assert re.search(r"\nb +online +\d/2 .* data:rw", succeeds(cluster.cli("nodes")))
    [token] = succeeds(cluster.cli("nodes", "token")).splitlines()
    succeeds(cluster.cli("nodes", "revoke", token))
    listed = json.loads(succeeds(cluster.cli("nodes", "tokens", "--json")))
    assert [bool(each["revoked_at"]) for each in listed if token.startswith(each["prefix"])] == [
        True
    ]
    for action in ("drain", "forget"):
        refused = cluster.cli("nodes", action, "absent")
        assert (refused.returncode, refused.stderr) == (2, "mrjobs: there is no node absent\n")


def test_a_wrong_token_is_explained(cluster):
    refused = cluster.cli("jobs", env={"MRJOBS_TOKEN": "wrong"})
    assert refused.returncode == 1 and "token is wrong" in refused.stderr
