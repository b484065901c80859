"""Each cluster comes twice: on SQLite with the embedded broker, and on PostgreSQL with Redis."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.cluster.held import HeldCount
from tests.support.cluster import Cluster
from tests.support.servers import postgres, system_redis
from tests.support.waiting import wait_until

BACKENDS = ("embedded", "postgres")
ROOTS = ("data={data}:rw", "logs/{node}={data}/logs", "copy={data}/copy:mirror")
SHORT_LEASE = 4


@contextmanager
def cluster_on(backend: str, folder: Path, **options) -> Iterator[Cluster]:
    if backend == "embedded":
        with Cluster(folder, **options) as cluster:
            yield cluster
        return
    with postgres() as database, system_redis(folder) as broker:
        env = {"DATABASE_URL": database}
        with Cluster(folder, env=env, outside_broker=broker, **options) as cluster:
            yield cluster


@pytest.fixture(scope="session")
def postgres_cluster(tmp_path_factory, gates):
    with cluster_on("postgres", tmp_path_factory.mktemp("cluster"), gates=gates) as cluster:
        cluster.add_node("b")
        yield cluster


@pytest.fixture(params=BACKENDS)
def healthy(request) -> Iterator[Cluster]:
    """Shared, with nodes "a" and "b"."""
    cluster = request.getfixturevalue(
        "cluster" if request.param == "embedded" else "postgres_cluster"
    )
    yield cluster
    print(cluster.logs())


@pytest.fixture(scope="module", params=BACKENDS)
def fragile_cluster(request, tmp_path_factory, gates):
    options = {"slots": 0, "roots": (), "lease": SHORT_LEASE, "gates": gates}
    with cluster_on(request.param, tmp_path_factory.mktemp("cluster"), **options) as cluster:
        for node in [cluster.add_node(name, roots=ROOTS, wait=False) for name in "bc"]:
            node.wait_until_online()
        yield cluster


@pytest.fixture
def fragile(fragile_cluster) -> Iterator[Cluster]:
    """For breaking: a server that runs nothing, nodes "b" and "c", and a short lease.

    Afterwards it is put together again, and must have nothing left of the test's jobs.
    """
    cluster = fragile_cluster
    yield cluster
    print(cluster.logs())
    _repair(cluster)
    for job in cluster.client.jobs():
        if job["state"] in ("queued", "running"):
            cluster.client.job(job["id"]).cancel()
        if job["state"] != "succeeded":  # It keeps its map output, for a retry.
            cluster.client.job(job["id"]).delete()
    for node in cluster.nodes.values():
        wait_until(
            lambda n=node: not list(n.scratch.glob("*")), f"{node.name} to clear its scratch"
        )
    wait_until(lambda: not any(n["running"] for n in cluster.client.nodes()), "idle nodes")


def _repair(cluster: Cluster) -> None:
    for name in "abc":
        if not cluster.nodes[name].running:
            cluster.nodes[name].stop()  # Fails if it left a process behind.
            cluster.nodes[name].start()
    for name in set(cluster.nodes) - set("abc"):
        cluster.remove_node(name)
    wait_until(lambda: all(n["state"] == "online" for n in cluster.client.nodes()), "all nodes")


@pytest.fixture
def count(fragile, folder, gate) -> HeldCount:
    return HeldCount(fragile, folder, gate)
