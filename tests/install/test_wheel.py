"""Installing into a clean environment outside the checkout, and using it as an ordinary user."""

import json
import os
import re
import shutil
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.install.pythons import find_python
from tests.support.cluster import Cluster
from tests.support.processes import output_of
from tests.support.servers import hand_to_ordinary_user

CHECKOUT = Path(__file__).parents[2]
LOCK = CHECKOUT / "requirements.txt"
UV = (sys.executable, "-m", "uv", "--quiet")


@pytest.fixture(scope="module")
def repository(tmp_path_factory) -> Path:
    """What a clone would hold if the work tree were committed now."""
    if not (shutil.which("git") and (CHECKOUT / ".git").exists()):
        pytest.skip("needs git, and a clone")
    copy = tmp_path_factory.mktemp("repository")
    listed = output_of(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=CHECKOUT)
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    author = ["-c", "user.name=tests", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        output_of(["git", *command], cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory) -> Path:
    """Built from just the files that Docker would be given."""
    context, built = tmp_path_factory.mktemp("context"), tmp_path_factory.mktemp("dist")
    for name in re.findall(r"^!(.+)", (repository / ".dockerignore").read_text(), re.MULTILINE):
        copy = shutil.copytree if (repository / name).is_dir() else shutil.copy
        copy(repository / name, context / name)
    output_of([*UV, "build", "--wheel", "--out-dir", built, context])
    return next(built.glob("*.whl"))


def test_the_wheel_holds_all_that_is_not_python_too(wheel, repository):
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    tracked = output_of(
        ["git", "ls-files", "mrjobs", "dashboard", "tasks", "examples"], cwd=repository
    )
    expected = {re.sub("^examples/", "mrjobs/examples/", name) for name in tracked.splitlines()}
    assert {name for name in packed if ".dist-info/" not in name} == expected
    for kind in (
        "/templates/",
        "/static/",
        "/migrations/",
        "/licenses/LICENSE",
        "/licenses/NOTICE",
    ):
        assert any(kind in name for name in packed), kind


def test_the_lock_satisfies_the_declared_dependencies():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    pins = re.findall(r"^([\w.-]+)==(\S+)", LOCK.read_text(), re.MULTILINE)
    for wanted in map(
        Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]
    ):
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert versions and all(v in wanted.specifier for v in versions), f"{wanted}: `make lock`"


@pytest.fixture
def outside():
    """Not under pytest's own folder, which other users cannot enter."""
    with tempfile.TemporaryDirectory(prefix="mrjobs-install-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.mark.parametrize(("version", "source"), [("3.11", "wheel"), ("3.13", "git")])
def test_an_installed_copy_works(request, outside, version, source):
    python = find_python(version) or pytest.skip(f"Python {version} is not installed")
    package = (
        request.getfixturevalue("wheel")
        if source == "wheel"
        else f"git+{request.getfixturevalue('repository').as_uri()}"
    )
    venv, project = outside / "venv", outside / "project"
    output_of([*UV, "venv", "--python", python, venv])
    output_of([*UV, "pip", "install", "--python", venv, "-c", LOCK, package], timeout=280)

    project.mkdir()
    for name in ("tasks.py", "dashboard.py"):
        (project / name).write_text("raise SystemExit('imported from the working folder')\n")
    shutil.copy(next(outside.glob("venv/lib/*/*/mrjobs/examples/wordcount.py")), project)

    cluster = Cluster(project, slots=1, program=[venv / "bin/mrjobs"], cwd=project)
    cluster.env = {"PATH": os.defpath, "HOME": str(project), "MRJOBS_HOME": str(cluster.home)}
    # The installation is read-only to the user, so each process would compile it again.
    cluster.env["PYTHONPYCACHEPREFIX"] = str(project / "bytecode")
    text = cluster.write("data/words.txt", "to be or not to be")
    user = hand_to_ordinary_user(project) if python.startswith("/usr/") else {}
    cluster.popen_options |= user

    def counts(*words):
        printed = output_of([*cluster.program, *words], cluster.env, cwd=project, **user)
        return [json.loads(line)["value"] for line in printed.splitlines()]

    assert counts("run", "wordcount.py", text) == [2, 1, 1, 2]
    with cluster:
        assert counts("submit", "wordcount.py", "data") == [2, 1, 1, 2]
        page = cluster.http.get("/sign-in/").raise_for_status().text
        assets = re.findall(r'"(/static/[^"]+)"', page)
        assert assets and all(cluster.http.get(asset).is_success for asset in assets)
        assert "Traceback" not in cluster.log()
