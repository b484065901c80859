"""Wrong calls, help, and what a command loads."""

import sys

import pytest

from mrjobs import cli
from mrjobs.cli.delivery import caveats
from mrjobs.cli.terminal import write_table
from mrjobs.protocol.results import Summary
from mrjobs.text import printable
from tests.support import processes


@pytest.fixture
def call(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MRJOBS_HOME", str(tmp_path / "home"))

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            cli.main(words)
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sumbit", "Did you mean 'submit'"),
        ("run", "Missing argument"),
        ("run wordcount", "name a dataset"),
        ("run wordcont x", "did you mean wordcount?"),
        ("run absent.py x", "cannot read absent.py"),
        ("run wordcount x --arg lower", "--arg takes KEY=TEXT"),
        ("run wordcount x --arg colour=red", "colour"),
        ("run wordcount x --arg-json lower={", "not JSON"),
        ("run wordcount x --arg lower=true --arg-json lower=true", "given twice"),
        ("run wordcount x --split-size huge", "not a size"),
        ("run wordcount x --reducers many", "valid integer"),
        ("run wordcount x -o out.xlsx", ".csv or .jsonl or .parquet"),
        ("run wordcount x -o absent/out.csv", "cannot write"),
        ("run wordcount x -o out.csv --output folder", "nothing to save"),
        ("run wordcount x --output-format csv", "goes with --output"),
        ("run wordcount x --priority 1", "No such option"),
        ("submit wordcount x --detach -o out.csv", "--detach"),
    ],
)
def test_a_wrong_call_exits_with_2_and_says_why(call, line, words):
    status, out, err = call(*line.split())
    assert (status, out) == (2, "")
    assert words in err


def test_with_no_server_a_command_says_how_to_get_one(call):
    status, out, err = call("jobs")
    assert (status, out) == (1, "")
    assert "mrjobs up" in err


def test_every_command_has_help(call):
    _, listing, _ = call("--help")
    names = [line.split()[0] for line in listing.partition("Commands:\n")[2].splitlines()]
    assert {"run", "up", "node", "submit", "replay", "plan", "nodes"} <= set(names)
    for name in names:
        status, text, _ = call(name, "--help")
        assert status == 0 and text.startswith(f"Usage: mrjobs {name}")


@pytest.mark.parametrize("line", ["--help", "submit wordcount x", "result 0123456789ab", "ls x"])
def test_a_command_loads_nothing_heavy(alone, line):
    done = processes.run([sys.executable, "-X", "importtime", "-m", "mrjobs", *line.split()], alone)
    loaded = {entry.rpartition("|")[2].strip() for entry in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"django", "celery", "polars", "numpy", "httpx", "rich"}


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("MRJOBS_LEASE_SECONDS", "15s"),
        ("MRJOBS_RESUME_HOURS", "nan"),
        ("MRJOBS_RETENTION_DAYS", "-1"),
        ("MRJOBS_WEB_THREADS", "0"),
        ("MRJOBS_LOG_LEVEL", "loud"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(alone, variable, value):
    command = [sys.executable, "-m", "mrjobs", "service", "setup"]
    done = processes.run(command, alone | {variable: value})
    assert done.returncode == 2
    assert done.stderr.startswith(f"mrjobs: {variable} must be")


def test_an_empty_setting_takes_its_default(alone):
    names = ("LEASE_SECONDS", "RESUME_HOURS", "RETENTION_DAYS", "WEB_THREADS", "LOG_LEVEL")
    code = (
        "from mrjobs.site.settings import *; print(MRJOBS_LEASE_SECONDS, MRJOBS_RESUME_HOURS, "
        "MRJOBS_RETENTION_DAYS, MRJOBS_WEB_THREADS, LOGGING['root']['level'])"
    )
    done = processes.run([sys.executable, "-c", code], alone | {f"MRJOBS_{n}": "" for n in names})
    assert done.stdout.split() == ["15.0", "24.0", "None", "64", "WARNING"]


def test_a_home_with_no_broker_yet_tries_no_port(alone):
    code = (
        "from mrjobs import site; site.setup(); from mrjobs.jobs import store; "
        "print(store.courier().wake('0123456789ab'))"
    )
    done = processes.run([sys.executable, "-c", code], alone)
    assert done.stdout.split() == ["False"]
    assert "connecting to /dev/null" in done.stderr


def test_all_that_a_result_leaves_out_is_told_briefly():
    missed = tuple(f"logs/{number}\n.gz" for number in range(25))
    told = list(caveats(Summary(skipped_records=2, missed=missed, notes=("a note",)), "ID"))
    assert told[:2] == ["warning: skipped 2 bad records", "  see them with `mrjobs bad-records ID`"]
    assert told[-3:] == ["  logs/19\\n.gz", "  and 5 more", "note: a note"]


def test_a_table_lines_up_wide_letters_and_numbers(capsys):
    write_table(("key", "value"), [("日本", 1), ("two\nlines", 1000)])
    assert capsys.readouterr().out.splitlines() == [
        "key         value",
        "日本            1",
        "two\\nlines   1000",
    ]


def test_printable_spells_out_only_what_a_terminal_acts_on():
    assert (
        printable("é 日\t\n\x1b[2J\r\x9b\u202e\udcff") == "é 日\t\n\\x1b[2J\\r\\x9b\\u202e\\udcff"
    )
