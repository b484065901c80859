"""Nodes join, drain and go missing, and the namespace says so."""

import signal

import msgspec
import pytest

import mrjobs
from mrjobs.protocol.messages import Join, NodeInfo
from tests.cluster.held import attempts, holders
from tests.support.waiting import wait_until


def words(cluster, *datasets, **options):
    return cluster.client.submit("wordcount", *datasets, **options).result(timeout=120)


def take_offline(cluster, name):
    cluster.nodes[name].stop()
    wait_until(lambda: cluster.node_state(name) == "offline", f"{name} to be offline")


def test_refusals_to_join_give_the_reason(fragile, tmp_path):
    def refusal(name, token):
        env = {"MRJOBS_HOME": str(tmp_path), "MRJOBS_JOIN_TOKEN": token}
        done = fragile.cli("node", "--join", fragile.url, "--name", name, "--slots", 0, env=env)
        assert done.returncode == 2, done.stderr
        return done.stderr

    revoked = fragile.client.join_token()
    fragile.client.revoke_join_token(revoked)
    assert "token is wrong" in refusal("new", "mrn_guess")
    assert "revoked" in refusal("new", revoked)
    assert "already in the cluster" in refusal("b", fragile.join_token)

    older = msgspec.msgpack.encode(Join(NodeInfo(name="new", slots=1), "0.0.1", "identity"))
    headers = {"Authorization": f"Bearer {fragile.join_token}"}
    answer = fragile.http.post("/cluster/join", content=older, headers=headers)
    assert "0.0.1" in answer.text and mrjobs.__version__ in answer.text
    assert [node["name"] for node in fragile.client.nodes()] == ["a", "b", "c"]


@pytest.mark.parametrize("how", ["SIGTERM", "nodes drain"])
def test_a_draining_node_finishes_its_tasks_first(fragile, count, how):
    count.replicate()
    job = count.submit("every map")
    holders(job, 4)
    running = {attempt["id"] for attempt in attempts(job, node="b")}
    if how == "SIGTERM":
        fragile.nodes["b"].signal(signal.SIGTERM)
    else:
        assert fragile.cli("nodes", "drain", "b").returncode == 0
    wait_until(lambda: fragile.node_state("b") == "draining", "b to drain")

    count.finishes_right()
    assert fragile.nodes["b"].wait() == 0
    assert {attempt["id"] for attempt in attempts(job, node="b", kind="map")} == running
    assert not attempts(job, state="lost")


def test_each_hosts_log_has_its_own_path(fragile):
    for name in "bc":
        fragile.nodes[name].write("data/logs/access.log", f"hit from-{name}\n")
    assert words(fragile, "logs/*/access.log").to_dict() == {"hit": 2, "from-b": 1, "from-c": 1}
    assert words(fragile, "logs/c/access.log").to_dict() == {"hit": 1, "from-c": 1}


def test_an_offline_node(fragile, folder):
    b, c = fragile.nodes["b"], fragile.nodes["c"]
    b.write(f"{folder}/on-b.txt", "b")
    c.write(f"{folder}/on-c.txt", "c")
    b.write("data/copy/both.txt", "both")
    c.write("data/copy/both.txt", "both")
    b.write("data/logs/own.log", "own")
    c.write("data/copy/not-mirrored/after-all.txt", "lonely")
    assert words(fragile, folder, "copy").summary.files == 4
    take_offline(fragile, "c")

    # It fails a job that it may have files for, naming those it had.
    with pytest.raises(mrjobs.JobFailed, match=f"{folder}/on-c.txt"):
        words(fragile, folder, wait_for_nodes=0)
    partial = words(fragile, folder, wait_for_nodes=0, allow_missing=True)
    assert partial.to_dict() == {"b": 1}
    assert "on-c.txt" in " ".join(partial.summary.missed)

    # It holds up nothing where it has no root, or only a mirror whose files have live copies.
    assert words(fragile, "logs/b/own.log", wait_for_nodes=0).to_dict() == {"own": 1}
    assert words(fragile, "copy/*.txt", wait_for_nodes=0).to_dict() == {"both": 1}
    with pytest.raises(mrjobs.JobFailed, match="after-all"):
        words(fragile, "copy", wait_for_nodes=0)

    # A job that may wait says what for, and goes on when the node returns.
    patient = fragile.client.submit("wordcount", folder, wait_for_nodes=600)
    wait_until(lambda: "offline" in patient.status()["waiting"], "the job to say why it waits")
    c.start()
    assert patient.result(timeout=120).to_dict() == {"b": 1, "c": 1}


def test_a_forgotten_node_exits_and_is_no_longer_expected(fragile, folder):
    fragile.nodes["b"].write(f"{folder}/on-b.txt", "b")
    fragile.nodes["c"].write(f"{folder}/on-c.txt", "c")
    fragile.nodes["c"].family()
    assert fragile.cli("nodes", "forget", "c").returncode == 0
    assert fragile.nodes["c"].wait() == 0
    assert words(fragile, folder, wait_for_nodes=0).to_dict() == {"b": 1}


def test_a_root_that_vanished_is_not_an_empty_folder(fragile):
    root = fragile.nodes["c"].data / "logs"
    away = root.rename(root.with_name("unmounted"))
    try:
        with pytest.raises(mrjobs.JobFailed, match="logs/c"):
            words(fragile, "logs/*/*.log", wait_for_nodes=0)
    finally:
        away.rename(root)
