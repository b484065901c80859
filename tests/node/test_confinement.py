"""Scripts try each forbidden thing, on files, processes and sockets that these tests set up."""

import os
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from mrjobs.node.sandbox import without
from mrjobs.runner.confine import ABI_UNIX_SOCKETS, can_confine, landlock_abi
from mrjobs.runner.failures import Failed
from mrjobs.runner.workspace import Workspace
from tests.runner.works import mapper, upload, work

confined = pytest.mark.skipif(not can_confine(), reason="needs Linux 6.12 with Landlock")


def denied(host, statement: str, **args) -> bool:
    body = "import socket\na = job.args\ntry:\n{}\nexcept OSError: emit('denied', True)"
    script = body.format(textwrap.indent(statement, "    "))
    return "denied" in host.emitted(script, {name: str(value) for name, value in args.items()})


def is_isolated(host) -> bool:
    ours = str(Path("/proc/self/ns/mnt").readlink())
    return ours not in host.emitted("emit(os.readlink('/proc/self/ns/mnt'), 1)")


@pytest.fixture
def bystander():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"SECRET": "x"}) as process:
        yield process


@confined
@pytest.mark.parametrize(
    "statement",
    [
        "open(a['path']).read()",
        "os.listdir(os.path.dirname(a['path']))",
        "os.link(a['path'], 'mine'); open('mine').read()",
        "os.symlink(a['path'], f'link{time.time()}'); open(max(__import__('glob').glob('link*')))",
        "if subprocess.run(['cat', a['path']]).returncode: raise OSError",
    ],
)
def test_secrets_are_unreadable_even_in_a_home_inside_a_root(a, tmp_path, statement):
    for secret in (a.config.home / "secret", tmp_path / "secret"):
        secret.write_text("secret")
        assert denied(a, statement, path=secret)


@confined
def test_a_checkout_shows_only_its_packages(a):
    checkout = Path(__file__).parents[2]
    assert denied(a, "open(a['path']).read()", path=checkout / "pyproject.toml")


@confined
@pytest.mark.parametrize(
    "statement",
    [
        "open(a['path'], 'a')",
        "os.truncate(a['path'], 0)",
        "os.unlink(a['path'])",
        "os.rename(a['path'], a['path'] + '.moved')",
        "open(a['path'] + '.new', 'x')",
        "os.link(a['path'], 'alias'); open('alias', 'a')",
    ],
)
def test_a_root_can_be_read_but_not_changed(a, statement):
    path = a.real(a.write("kept").path)
    assert denied(a, statement, path=path)
    assert not denied(a, "assert open(a['path']).read() == 'kept'", path=path)


@confined
@pytest.mark.parametrize("statement", ["os.chmod(a['path'], 0)", "os.utime(a['path'], (0, 0))"])
def test_nor_can_a_files_mode_or_time(a, statement):
    assert denied(a, statement, path=a.real(a.write("kept").path))


@confined
@pytest.mark.parametrize("path", ["/proc/self/exe", "/proc/self/fd/0"])
def test_nor_can_what_was_open_before_confinement(a, path):
    assert denied(a, "os.chmod(a['path'], os.stat(a['path']).st_mode & 0o7777)", path=path)


@confined
def test_what_the_cache_gave_cannot_be_changed(a):
    body = "try: open(job.side('f'), 'a')\nexcept OSError: emit('denied', True)"
    assert a.emitted(body, files=(upload("f", b"shared"),)) == {"denied": True}


@confined
def test_another_owners_files_are_out_of_reach(a):
    body = "open('left', 'w').close(); emit(os.path.abspath('left'), __file__)"
    ((written, script),) = a.emitted(body, owner="another").items()
    for path in (written, script):
        assert Path(path).exists()
        assert denied(a, "open(a['path'])", path=path)


@confined
@pytest.mark.parametrize(
    "statement",
    [
        "os.kill(int(a['pid']), signal.SIGTERM)",
        "os.kill(os.getppid(), 0)",
        "import resource as r; r.prlimit(int(a['pid']), r.RLIMIT_CORE, (0, 0))",
        "open(f'/proc/{a[\"pid\"]}/environ').read()",
        "open(f'/proc/{a[\"pid\"]}/mem', 'rb')",
        "os.readlink(f'/proc/{a[\"pid\"]}/fd/0')",
    ],
)
def test_other_processes_are_out_of_reach(a, bystander, statement):
    assert denied(a, statement, pid=bystander.pid)
    assert bystander.poll() is None


@confined
def test_sockets_are_closed_but_for_allowed_ports(a, new_host, tmp_path):
    connect = "socket.create_connection(('127.0.0.1', int(a['port'])))"
    with (
        socket.create_server(("127.0.0.1", 0)) as allowed,
        socket.create_server(("127.0.0.1", 0)) as other,
        socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX),
    ):
        port, other_port = allowed.getsockname()[1], other.getsockname()[1]
        assert denied(a, connect, port=port)
        opened = new_host(allowed_ports=(port,))
        assert not denied(opened, connect, port=port)
        assert denied(opened, connect, port=other_port)
        if landlock_abi() >= ABI_UNIX_SOCKETS:
            assert denied(a, "socket.socket(socket.AF_UNIX).connect(a['s'])", s=tmp_path / "s")


def test_the_environment_holds_only_what_was_passed(new_host, monkeypatch, tmp_path):
    monkeypatch.setenv("MRJOBS_JOIN_TOKEN", "secret")
    (tmp_path / "model").write_text("weights")
    host = new_host(slots=999, environment={"RATE": "2"}, allowed_paths=(tmp_path / "model",))
    body = "import polars; emit(open(job.args['m']).read(), dict(os.environ))"
    body += "; emit('threads', polars.thread_pool_size())"
    found = host.emitted(body, {"m": str(tmp_path / "model")})
    assert (found["weights"]["RATE"], found["threads"]) == ("2", 1)
    assert not [name for name in found["weights"] if "MRJOBS" in name or "PYTEST" in name]


def test_ordinary_python_still_works(a):
    body = """
        import multiprocessing, shutil, sqlite3, ssl, tempfile, zoneinfo, numpy
        for method in ("fork", "spawn"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                emit(method, pool.map(abs, [-1, -2]))
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copy2 if job.args["isolated"] else shutil.copyfile
            emit("copy", open(copy(files[0], f"{folder}/copy")).read()[0])
            sqlite3.connect(f"{folder}/db").execute("create table t (x)")
        emit("shell", subprocess.check_output("echo x | tr x y 2>/dev/null", shell=True))
    """
    found = a.emitted(body, {"isolated": sys.platform != "linux" or is_isolated(a)})
    assert found == {"fork": [1, 2], "spawn": [1, 2], "copy": "a", "shell": b"y\n"}


def test_a_link_in_place_of_an_output_file_is_not_followed(a):
    secret = a.config.home / "secret"
    secret.write_text("secret")
    body = "os.symlink(job.args['path'], job.output_file('taken'))"
    task = work(mapper(body, {"path": str(secret)}, output="data/files/linked"), a.file)
    assert a.run(task).failure.kind == "script"
    assert not list(a.real("data/files").rglob("*taken*"))


@pytest.mark.parametrize("names", [("link", "secret"), ("link",), ("..", "taken"), ("pipe",)])
def test_only_a_regular_file_is_taken_from_a_runner(tmp_path, names):
    workspace = Workspace(tmp_path / "runner")
    (tmp_path / "secret").touch()
    (workspace.work / "link").symlink_to(tmp_path)
    os.mkfifo(workspace.work / "pipe")
    with pytest.raises(Failed) as caught:
        workspace.take(*names)
    assert caught.value.failure.kind == "script"
    workspace.remove()
    assert [path.name for path in tmp_path.iterdir()] == ["secret"]


def test_a_folder_with_a_secret_in_it_is_opened_around_the_secret(tmp_path):
    for name in ("open", "deep/open", "deep/home/demo"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep")
    found = without([tmp_path, tmp_path / "deep/home/demo"], [tmp_path / "deep/home"])
    assert {str(path.relative_to(tmp_path)) for path in found} == {
        "open",
        "deep/open",
        "deep/home/demo",
    }
