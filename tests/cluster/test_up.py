"""`mrjobs up` itself: what it starts, what it exposes, and how it ends."""

import json
import signal
import socket
import sqlite3
import stat
import sys
from contextlib import closing
from pathlib import Path

import httpx
import psutil
import pytest
import redis

from tests.cluster.held import HeldCount, holders
from tests.support.cluster import Cluster
from tests.support.processes import MRJOBS, clean_environment, command_of, run
from tests.support.servers import free_port
from tests.support.waiting import wait_until

MANAGE = Path(__file__).parents[2] / "manage.py"
DECOYS = ("tasks.py", "dashboard.py", "flowerconfig.py", "gunicorn.conf.py", "celeryconfig.py")


@pytest.fixture(scope="module")
def server(tmp_path_factory, gates):
    """Started among another project's files and variables, in a home that others may enter."""
    project, folder = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("cluster")
    for name in DECOYS:
        (project / name).write_text("open('imported', 'w').write(__file__)\nraise SystemExit(9)\n")
    (folder / "a" / "home").mkdir(mode=0o755, parents=True)
    env = {
        "DJANGO_SETTINGS_MODULE": "shop.settings",
        "CELERY_BROKER_URL": "redis://127.0.0.1:0/0",
        "FLOWER_UNAUTHENTICATED_API": "1",
    }
    with Cluster(folder, slots=1, env=env, gates=gates, cwd=project, umask=0o022) as cluster:
        cluster.write("data/words.txt", "to be or not to be")
        yield cluster
        print(cluster.logs())
    assert not (project / "imported").exists()


def count_words(cluster):
    job = cluster.client.submit("wordcount", "data/words.txt")
    assert job.result(timeout=90).to_dict() == {"be": 2, "not": 1, "or": 1, "to": 2}
    return job


def ports(cluster):
    return json.loads((cluster.home / "addresses.json").read_text())["ports"]


def test_it_is_ready_when_it_says_so_and_says_little(server):
    assert server.node_state("a") == "online"
    assert server.http.get("/healthz").json()["ok"]
    count_words(server)
    assert [line.split()[0] for line in server.log().splitlines() if "is ready" not in line] == [
        "Sign",
        "Home:",
        "Node:",
        "mrjobs",
    ]


def test_every_listener_is_on_loopback_and_wants_a_password(server):
    count_words(server)
    flower = f"http://127.0.0.1:{ports(server)['flower']}/flower"
    password = (server.home / "secrets" / "flower-password").read_text()
    for path in ("/", "/metrics", "/healthcheck", "/api/workers", "/static/js/flower.js"):
        assert httpx.get(flower + path, timeout=60).status_code == 401
        assert httpx.get(flower + path, auth=("mrjobs", "guess")).status_code == 401
        assert httpx.get(flower + path, auth=("mrjobs", password), timeout=60).status_code == 200
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", ports(server)["broker"]).ping()
    assert httpx.get(f"{server.url}/api/jobs/").status_code == 401
    assert httpx.get(f"{server.url}/healthz", headers={"Host": "evil.example"}).status_code == 400

    sockets = [found for process in server.family() for found in process.net_connections("all")]
    listening = {found.laddr for found in sockets if found.status == psutil.CONN_LISTEN}
    assert {address.ip for address in listening} == {"127.0.0.1"}
    [file_server] = {address.port for address in listening} - set(ports(server).values())
    assert httpx.get(f"http://127.0.0.1:{file_server}/file").status_code in (401, 403)


def test_secrets_stay_out_of_sight(server):
    job = count_words(server)
    secrets = [path.read_text() for path in (server.home / "secrets").glob("[!.]*")]
    secrets += [server.token, server.part("node").environ()["MRJOBS_JOIN_TOKEN"]]
    assert len(secrets) >= 6

    auth = ("mrjobs", (server.home / "secrets" / "flower-password").read_text())
    with httpx.Client(base_url=f"http://127.0.0.1:{ports(server)['flower']}", auth=auth) as flower:
        wait_until(lambda: len(flower.get("/flower/api/workers?refresh=1").json()) == 2, "workers")
        pages = ["api/workers", "api/tasks", "broker", "worker/a@mrjobs"]
        shown = [flower.get(f"/flower/{page}").raise_for_status().text for page in pages]
    shown += [server.log(), job.logs(), *map(command_of, server.family())]
    assert not [secret for secret in secrets if secret in "".join(shown)]

    for path in server.home.iterdir():
        if path.suffix != ".lock" and path.name != "nodes":
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert stat.S_IMODE((server.home / "nodes" / "a").stat().st_mode) == 0o700


def test_a_home_has_one_server_and_one_coordinator(server):
    second = server.cli("up", "--port", 0)
    assert second.returncode == 1
    assert "already running" in second.stderr
    assert "coordinator" in (extra := server.cli("service", "coordinator")).stderr
    assert extra.returncode == 1
    count_words(server)


def test_setup_prints_a_new_link_beside_a_running_server(server):
    told = (server.home / "client.json").read_text()
    link = server.cli("service", "setup").stdout.split()[-1]
    with httpx.Client() as browser:
        form = {"csrfmiddlewaretoken": browser.get(link).cookies["csrftoken"]}
        assert browser.post(link, data=form).headers["Location"] == "/"
    assert httpx.get(link).headers["Location"] == "/sign-in/"
    assert (server.home / "client.json").read_text() == told


def test_parts_that_die_are_restarted(server):
    names = ("broker", "web", "coordinator", "beat", "flower", "node")
    wait_until(lambda: server.part("web").children(), "the web worker")
    old = {name: server.part(name) for name in names}
    workers = old["web"].children()
    for process in old.values():
        process.kill()
    wait_until(lambda: all(server.part(name) != old[name] for name in names), "new processes")
    wait_until(lambda: not set(workers) & set(server.family()), "the orphaned web worker to go")
    count_words(server)
    assert all(f"the {name} process was killed by signal 9" in server.log() for name in names)


@pytest.mark.parametrize(
    "how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name
)
def test_nothing_is_left_running_and_nothing_is_forgotten(server, folder, gate, how):
    job = count_words(server)
    unfinished = HeldCount(server, folder, gate)
    unfinished.replicate("a")
    holders(unfinished.submit("one map"))
    before = (ports(server), server.token)
    assert len(server.family()) > 8
    server.end(how)
    assert server.wait() == (-how if how == signal.SIGKILL else 0)

    server.start()
    assert (ports(server), server.token) == before
    assert len(job.result()) == 4
    unfinished.finishes_right()


def test_a_backup_taken_while_it_runs_restores_elsewhere(server, tmp_path):
    job = count_words(server)
    assert server.cli("backup", tmp_path / "home.tar.gz").returncode == 0
    assert stat.S_IMODE((tmp_path / "home.tar.gz").stat().st_mode) == 0o600
    later = count_words(server)

    restored = Cluster(tmp_path, slots=1)
    assert restored.cli("restore", tmp_path / "home.tar.gz").returncode == 0
    with restored:
        # The first server still has the ports.
        assert "restart any joined nodes" in restored.log()
        assert restored.token == server.token
        assert list(restored.client.job(job.id).result()) == list(job.result())
        assert later.id not in [found["id"] for found in restored.client.jobs()]
        restored.write("data/words.txt", "to be or not to be")
        count_words(restored)


def test_behind_an_https_proxy_the_deployment_check_is_clean(tmp_path):
    env = clean_environment(tmp_path, {"MRJOBS_PUBLIC_URL": "https://jobs.example.com"})
    done = run([sys.executable, MANAGE, "check", "--deploy", "--fail-level", "WARNING"], env)
    assert done.returncode == 0, done.stderr


def refusal(tmp_path, *options, **env):
    done = run(
        [*MRJOBS, "up", "--slots", 0, "--port", 0, *options], clean_environment(tmp_path, env)
    )
    assert done.returncode in (1, 2)
    assert "Traceback" not in done.stderr
    return done.stderr


def test_what_keeps_it_from_starting_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert f"port {port} is in use" in refusal(tmp_path, "--port", port)
    assert "nowhere" in refusal(tmp_path, "--root", f"data={tmp_path}/nowhere")
    assert "MRJOBS_TLS_KEY" in refusal(tmp_path, MRJOBS_TLS_CERT=__file__)
    assert "cannot use MRJOBS_TLS_CERT" in refusal(
        tmp_path, MRJOBS_TLS_CERT=__file__, MRJOBS_TLS_KEY=__file__
    )

    nobody_home = f"me:hunter2@127.0.0.1:{free_port()}"
    no_broker = refusal(tmp_path, REDIS_URL=f"redis://{nobody_home}/0")
    no_database = refusal(tmp_path, DATABASE_URL=f"postgres://{nobody_home}/jobs")
    assert "REDIS_URL" in no_broker
    assert "database" in no_database
    assert "hunter2" not in no_broker + no_database


def test_a_database_from_a_newer_version_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "mrjobs.sqlite3")) as database, database:
        database.execute("CREATE TABLE django_migrations (id, app, name, applied)")
        database.execute("INSERT INTO django_migrations VALUES (1, 'jobs', '9999_later', NULL)")
    assert "newer mrjobs" in refusal(tmp_path)
