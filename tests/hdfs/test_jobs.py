"""Whole jobs on real daemons, with a node matched to each of the three DataNodes."""

import random
from collections import Counter

import numpy as np
import pytest

import mrjobs
from tests.hdfs.disks import HdfsDisk
from tests.hdfs.hadoop import BLOCK, DATANODES
from tests.support.cluster import Cluster

NODES = dict(zip(DATANODES, "xyz", strict=True))
TOTALS = """
    from mrjobs import agg

    columns = {"city": str, "amount": int}

    def map_batch(frame, emit):
        emit.frame(frame, key="city", value="amount")

    reducer = agg.sum
"""


def sales() -> tuple[bytes, dict[str, int]]:
    """A CSV of six blocks, with line breaks inside quotes, and its totals."""
    rng, totals, rows = random.Random(4), Counter(), ["city,amount,note\n"]
    for _ in range(11 * BLOCK // 2 // 220):
        city, amount = f"c{rng.randrange(50)}", rng.randrange(1000)
        totals[city] += amount
        rows.append(f'{city},{amount},"{"x" * 100}\nc1,1,{"y" * 103}"\n')
    return "".join(rows).encode(), dict(totals)


SALES, EXPECTED = sales()


@pytest.fixture(scope="module")
def disk(started_hadoop):
    started_hadoop.heal()
    disk = HdfsDisk(started_hadoop)
    disk.write("sales.csv", SALES)
    return disk


@pytest.fixture(scope="module")
def cluster(disk, tmp_path_factory):
    roots = [f"w={disk.place}:rw", "data={data}"]
    with Cluster(tmp_path_factory.mktemp("cluster"), slots=0, roots=roots) as cluster:
        nodes = [
            cluster.add_node(name, slots=1, roots=(), options=["--alias", host], wait=False)
            for host, name in NODES.items()
        ]
        for node in nodes:
            node.wait_until_online()
        yield cluster


def test_blocks_are_read_by_their_holders(hadoop, disk, cluster):
    script = cluster.script(TOTALS)
    cluster.write("data/sales.csv", SALES)
    on_disk = cluster.client.submit(script, "data/sales.csv", split_size=BLOCK)
    assert on_disk.result().to_dict() == EXPECTED
    # On a busy machine both holders of a block may stall, and then it is right to read remotely.
    for _ in range(3):
        job = cluster.client.submit(script, "w/sales.csv", split_size=BLOCK)
        assert job.result().to_dict() == EXPECTED
        if not (status := job.status())["remote_bytes"]:
            break
    assert status["input_bytes"] == len(SALES)
    assert status["local_bytes"] >= 0.95 * len(SALES)
    assert not status["unmatched_hosts"]
    # The same again, from what HDFS itself says and where the attempts really ran.
    holders = hadoop.holders(f"{disk.folder}/sales.csv")
    ran = {a["index"]: a["node"] for a in job.attempts() if a["stage"] == 0}
    assert len(ran) == len(holders) == 6
    assert all(ran[n] in map(NODES.get, hosts) for n, hosts in enumerate(holders))
    (listed,) = cluster.client.ls("w/sales.csv")["files"]
    assert set(listed["nodes"]) == {NODES[host] for hosts in holders for host in hosts}


def test_output_side_inputs_and_whole_files(disk, cluster):
    disk.write("rate.txt", b"3")
    cluster.client.submit(cluster.script(TOTALS), "w/sales.csv", output="w/totals").result()
    assert "_manifest.json" in disk.names("totals")
    script = cluster.script("""
        import polars as pl
        from mrjobs import agg, job

        def mapper(files, emit):
            for file in files:
                for city, total in pl.read_parquet(file).iter_rows():
                    emit(city, total * int(job.side("rate").read_text()))

        reducer = agg.sum
    """)
    tripled = cluster.client.submit(script, "w/totals", sides={"rate": "w/rate.txt"}).result()
    assert tripled.to_dict() == {city: 3 * total for city, total in EXPECTED.items()}


def test_run_and_read_matrix_take_urls(disk, tmp_path):
    disk.write("words/a.txt", b"to be or not to be")
    mrjobs.run("wordcount", disk.ordinary("words/*.txt"), output=disk.ordinary("counts"))
    assert "_manifest.json" in disk.names("counts")
    (tmp_path / "job.py").write_text(
        "def map_record(record, emit): emit(record['key'], record['value'])\nreducer = None"
    )
    read_back = mrjobs.run(tmp_path / "job.py", disk.ordinary("counts"))
    assert read_back.to_dict() == {"to": 2, "be": 2, "or": 1, "not": 1}
    disk.write("matrix.csv", b"1,2\n3,4\n")
    assert np.array_equal(mrjobs.read_matrix(disk.ordinary("matrix.csv")), [[1, 2], [3, 4]])


def test_hosts_that_match_no_node_are_named(hadoop, disk, cluster):
    hadoop.write(f"{disk.folder}/everywhere.txt", b"a b a", replication=3)
    cluster.remove_node("z")
    job = cluster.client.submit("wordcount", "w/everywhere.txt")
    assert job.result().to_dict() == {"a": 2, "b": 1}
    assert job.status()["unmatched_hosts"] == [DATANODES[2]]
    planned = cluster.cli("plan", "wordcount", "w/everywhere.txt")
    assert DATANODES[2] in planned.stdout + planned.stderr


def test_a_stopped_datanode_and_then_a_missing_block(hadoop, disk, cluster):
    script, fragile = cluster.script(TOTALS), f"{disk.folder}/fragile.csv"
    hadoop.write(fragile, SALES, replication=1)
    (victim,) = hadoop.holders(fragile)[2]
    hadoop.stop(victim)
    assert cluster.client.submit(script, "w/sales.csv").result().to_dict() == EXPECTED
    hadoop.wait_for_live(len(DATANODES) - 1)
    with pytest.raises(mrjobs.JobFailed, match=r"(?s)no good copy.*w/fragile\.csv"):
        cluster.client.submit(script, "w/fragile.csv").result()
