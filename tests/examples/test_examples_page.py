"""What docs/examples.md tells people to type works."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.processes import MRJOBS, output_of

CHECKOUT = Path(__file__).parents[2]
PAGE = (CHECKOUT / "docs" / "examples.md").read_text()


@pytest.mark.parametrize("command", re.findall(r"^mrjobs (run .*)", PAGE, re.MULTILINE))
def test_commands(command):
    output = output_of([*MRJOBS, *shlex.split(command)], cwd=CHECKOUT)
    assert json.loads(output.splitlines()[0]).keys() == {"key", "value"}


def test_the_tests_it_shows(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(CHECKOUT)
    shown = {}
    exec(re.search(r"```py\n(.*?)```", PAGE, re.DOTALL)[1], shown)
    shown["test_words_are_counted"](tmp_path_factory.mktemp("words"), 4)
    shown["test_a_line_that_is_not_a_request_fails_the_job"](tmp_path_factory.mktemp("logs"))
