"""The pages for operators show only commands, settings and messages that exist."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
CLUSTER = (CHECKOUT / "docs" / "cluster.md").read_text()
TROUBLESHOOTING = (CHECKOUT / "docs" / "troubleshooting.md").read_text()


def source(*folders: str) -> str:
    return "".join(p.read_text() for folder in folders for p in (CHECKOUT / folder).rglob("*.py"))


def test_the_settings_in_the_manual_are_those_in_the_code():
    variables = set(re.findall(r'"(MRJOBS_[A-Z_]+)"', source("mrjobs/site", "mrjobs/cli/serving")))
    documented = set(re.findall(r"MRJOBS_[A-Z_]+", CLUSTER))
    assert variables <= documented
    assert not [name for name in documented if name not in source("mrjobs")]


@pytest.mark.parametrize("name", ["up", "node"])
def test_every_option_of_a_host_is_explained(name):
    command = getattr(import_module(f"mrjobs.cli.{name}"), name)
    missing = {option.opts[0] for option in command.params} - set(re.findall(r"--[\w-]+", CLUSTER))
    assert missing <= {"--token"}  # MRJOBS_JOIN_TOKEN is the safer way, and the one shown.


def test_the_messages_that_troubleshooting_quotes_are_ours():
    quoted = re.findall(r"^\| `([a-z][^`]+)`", TROUBLESHOOTING, re.MULTILINE)
    ours = source("mrjobs")
    assert len(quoted) > 10
    assert [message for message in quoted if message.replace("8000", "{port}") not in ours] == []


def test_the_commands_shown_are_well_formed(tmp_path, monkeypatch):
    from mrjobs.cli import _mrjobs

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MRJOBS_JOIN_TOKEN", "token")
    (tmp_path / "home.tar.gz").touch()
    blocks = "".join(re.findall(r"```sh\n(.*?)```", CLUSTER + TROUBLESHOOTING, re.DOTALL))
    lines = re.findall(r"(?:^| )mrjobs (.+)", blocks, re.MULTILINE)
    assert len(lines) > 5
    for name, *words in map(shlex.split, lines):
        _mrjobs.get_command(None, name).make_context(name, words)
