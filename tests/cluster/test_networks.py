"""Three hosts that share nothing but a network."""

from pathlib import Path

from tests.cluster.conftest import SHORT_LEASE
from tests.cluster.held import HeldCount, attempts, holders, wait_for_attempts
from tests.support.cluster import Cluster
from tests.support.root import private_network, with_empty_disks
from tests.support.waiting import wait_until

NAMES = ("x", "y", "z")


def join(cluster, network, name):
    others = [cluster.folder / other for other in ("a", *NAMES) if other != name]
    return cluster.add_node(
        name,
        slots=1,
        options=["--bind", "0.0.0.0"],
        url=cluster.url.replace("127.0.0.1", network.HUB_ADDRESS),
        prefix=[*network.add_host(name), *with_empty_disks(others)],
        wait=False,
    )


def test_one_of_three_hosts_is_cut_off(tmp_path, gates, gate):
    options = {"slots": 0, "options": ["--bind", "0.0.0.0"], "lease": SHORT_LEASE, "gates": gates}
    with private_network() as network, Cluster(tmp_path, **options) as cluster:
        assert f"--join http://{network.HUB_ADDRESS}:" in cluster.log()
        for node in [join(cluster, network, name) for name in NAMES]:
            node.wait_until_online()

        count = HeldCount(cluster, "data/words", gate)
        count.write("1.txt", "xy")
        count.write("2.txt", "yz")
        count.write("3.txt", "zx")
        count.write("4.txt", "a")  # The server runs nothing, so this must cross the network.
        seen_from_x = Path(f"/proc/{cluster.nodes['x'].pid}/root{tmp_path}")
        assert (seen_from_x / "x/data/words").is_dir()
        assert not list((seen_from_x / "y").iterdir())

        job = count.submit("reduce")
        holders(job, 3)
        victim = attempts(job, kind="map", state="succeeded")[0]["node"]
        network.unplug(victim)
        wait_for_attempts(job, node=victim, state="lost")
        count.finishes_right()
        assert job.status()["remote_bytes"] > 0

        network.plug_in(victim)
        wait_until(lambda: cluster.node_state(victim) == "online", "it to come back", seconds=120)
        again = cluster.client.submit("wordcount", "data/words", nodes=[victim])
        assert again.result(timeout=120).to_dict() == count.words
        wait_until(lambda: not list(tmp_path.glob("*/home/nodes/*/scratch/*")), "empty scratch")
