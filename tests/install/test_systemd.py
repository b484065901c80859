"""The systemd units: valid, and with commands that work."""

import configparser
import os
import re
import shutil
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.processes import Background, output_of, run

UNITS = Path(__file__).parents[2] / "examples" / "systemd"
PROGRAM = str(Path(sys.executable).with_name("mrjobs"))


def installed_here(name: str) -> str:
    return (UNITS / name).read_text().replace("/opt/mrjobs/bin/mrjobs", PROGRAM)


@pytest.mark.parametrize("name", ["mrjobs.service", "mrjobs-node.service"])
def test_systemd_accepts_it(name, tmp_path):
    analyze = shutil.which("systemd-analyze") or pytest.skip("systemd is not installed")
    (tmp_path / name).write_text(installed_here(name))
    done = run([analyze, "verify", tmp_path / name])
    assert (done.returncode, name in done.stderr) == (0, False), done.stderr


def service(name: str, folder: Path, **variables: str) -> Background:
    """Its ExecStart, expanded as systemd would, given these lines in its environment file."""
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(installed_here(name))
    command = re.sub(
        r"\$\{?(\w+)\}?", lambda found: variables[found[1]], unit["Service"]["ExecStart"]
    )
    env = {"PATH": os.defpath, "MRJOBS_HOME": str(folder / name)} | variables
    return Background(command.split(), env, folder / f"{name}.log", cwd="/")


def test_their_commands_make_a_cluster_and_stop_cleanly(tmp_path):
    with ExitStack() as running:
        server = service("mrjobs.service", tmp_path, MRJOBS_OPTIONS="--port 0 --slots 0 --name s")
        running.callback(server.end, signal.SIGTERM)
        server.launch()
        server.wait_for_line("mrjobs is up")

        node = service(
            "mrjobs-node.service",
            tmp_path,
            MRJOBS_SERVER=re.search(r"is up at (\S+)\. ", server.log())[1],
            MRJOBS_JOIN_TOKEN=output_of([PROGRAM, "nodes", "token"], server.env).strip(),
            MRJOBS_OPTIONS=f"--name n --slots 1 --root units/{{node}}={UNITS}",
        )
        running.callback(node.end, signal.SIGTERM)
        node.launch()
        node.wait_for_line("is ready")
        assert "ExecStart" in output_of([PROGRAM, "submit", "wordcount", "units/n"], server.env)
    assert (node.wait(), server.wait()) == (0, 0)
