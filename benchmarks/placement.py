"""Several hosts, all on this machine: nodes on loopback or in network namespaces, and HDFS."""

import os
import random
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.bench import Bench, Entrant, Target, Workload
from benchmarks.report import Measure, Row, Verdict
from benchmarks.workloads import GROUP_BY, ours
from tests.hdfs import hadoop
from tests.support.cluster import Cluster
from tests.support.root import Network, private_network

_HOSTS = ("x", "y", "z")
_LINK = "root tbf rate 100mbit burst 64kb latency 100ms"
_POLARS = Entrant("Polars, on one copy of all files", "frames.group_by")


@contextmanager
def _hosts(
    bench: Bench, names: Sequence[str], network: Network | None = None, limited: bool = False
) -> Iterator[Cluster]:
    """A server that runs nothing, and nodes that share this machine's cores."""
    # On a private network, "every address" is only that network's.
    bind = ["--bind", "0.0.0.0"] if network else []
    slots = max(1, (os.cpu_count() or 1) // len(names))
    with Cluster(bench.new_folder(), slots=0, options=bind) as cluster:
        for name in names:
            where = {}
            if network:
                url = cluster.url.replace("127.0.0.1", network.HUB_ADDRESS)
                where = {"prefix": network.add_host(name), "url": url}
            if limited:
                limit = ["tc", "qdisc", "add", "dev"]
                subprocess.run([*where["prefix"], *limit, "eth0", *_LINK.split()], check=True)
                subprocess.run([*limit, f"to-{name}", *_LINK.split()], check=True)
            cluster.add_node(name, slots=slots, options=bind, **where)
        with bench.on(cluster):
            yield cluster


def _deal(folder: Path, cluster: Cluster, names: Sequence[str]) -> list[str]:
    """Give the folder's files to the nodes in turn, one copy of each. Returns their paths."""
    files = sorted(folder.iterdir())
    for n, file in enumerate(files):
        target = cluster.nodes[names[n % len(names)]].data / folder.name
        target.mkdir(exist_ok=True)
        shutil.copy(file, target)
    return [f"data/{folder.name}/{file.name}" for file in files]


def _local_share(cluster: Cluster) -> Verdict:
    jobs = [cluster.status(job["id"]) for job in cluster.client.jobs()]
    share = sum(job["local_bytes"] for job in jobs) / max(1, sum(j["input_bytes"] for j in jobs))
    return Verdict("95% of bytes read locally", f"{share:.1%}", share >= 0.95)


def even_spread(bench: Bench) -> Row:
    folder = bench.input("event-parts")
    with private_network() as network, _hosts(bench, _HOSTS, network) as cluster:
        _deal(folder, cluster, _HOSTS)
        workload = Workload("Three hosts, data spread evenly", "event-parts", [GROUP_BY, _POLARS])
        row = bench.compare(workload, folder, warm_up=False)
        row.verdicts.append(_local_share(cluster))
    return row


def slow_links(bench: Bench) -> Row:
    folder, rng = bench.input("event-parts"), random.Random(0)
    with private_network() as network, _hosts(bench, _HOSTS, network, limited=True) as cluster:
        # Uniform placement at its most even: each host gets a third of the files, drawn blindly.
        paths = _deal(folder, cluster, _HOSTS)
        shares = defaultdict(list)
        for n, path in enumerate(rng.sample(paths, len(paths))):
            shares[_HOSTS[n % len(_HOSTS)]].append(path)
        at_random = ours("placed_by_hand", "group_by.py", "random placement", shares=shares)
        workload = Workload(
            "Three hosts behind 100 Mbit/s links, group-by",
            "event-parts",
            [GROUP_BY, at_random],
            [Target(5, "random")],
            patience=8,
        )
        return bench.compare(workload, folder, warm_up=False)


def one_holder(bench: Bench) -> Row:
    folder = bench.input("small", 0.016)
    free = ours("to_dict", "heavy.py", partition_max=2)
    strict = replace(free, label="strict", options={**free.options, "locality": "strict"})
    title = "All data on one of two hosts, CPU-heavy mapper"
    with _hosts(bench, _HOSTS[:2]) as cluster:
        _deal(folder, cluster, _HOSTS[:1])
        workload = Workload(title, "small", [free, strict], [Target(1.6, "strict")], patience=8)
        return bench.compare(workload, folder, warm_up=False)


def several_nodes(bench: Bench) -> Row:
    folder = bench.input("lines")
    entrants = [
        ours("to_dict", "shaped.py", shipped=True, args={"shape": "text", "by": "function"}),
        Entrant("plain loop", "plain.shaped", {"shape": "text"}),
    ]
    with _hosts(bench, _HOSTS[:2]) as cluster:
        _deal(folder, cluster, _HOSTS[:2])
        workload = Workload("Function reducer, on two nodes", "lines", entrants, patience=3)
        return bench.compare(workload, folder, warm_up=False)


def hdfs(bench: Bench) -> Row:
    title, folder = "`map_record`, CSV in HDFS", bench.input("csv")
    if not hadoop.is_installed():
        return Row(title, skipped="Hadoop is not installed: run .ci/hadoop")
    daemons = hadoop.Hadoop(bench.new_folder())
    try:
        daemons.start()
        for file in folder.iterdir():
            daemons.write(f"/{folder.name}/{file.name}", file.read_bytes(), blocksize=2**24)
        where = {"namenode": daemons.namenode, "user": hadoop.SUPERUSER}
        entrants = [
            ours("to_dict", "records.py"),
            Entrant("plain loop", "plain.hdfs_records", where),
        ]
        options = {"slots": os.cpu_count(), "roots": [f"data={daemons.url('/')}"]}
        with Cluster(bench.new_folder(), **options) as cluster, bench.on(cluster):
            return bench.compare(
                Workload(title, "csv", entrants, patience=3), folder, warm_up=False
            )
    finally:
        daemons.stop()


def start_up(bench: Bench) -> Row:
    cluster, starts = Cluster(bench.new_folder(), slots=os.cpu_count()), []
    for _ in range(2):
        began = time.perf_counter()
        with cluster:
            starts.append(time.perf_counter() - began)
    with cluster:
        began = time.perf_counter()
        cluster.add_node("x", slots=1)
        starts.append(time.perf_counter() - began)
    labels = ("mrjobs up, in a new home", "mrjobs up, again", "mrjobs node")
    measures = [Measure(label, took, [took]) for label, took in zip(labels, starts, strict=True)]
    return Row("Starting, until ready", measures)


PLACEMENT = {"even-spread": even_spread, "slow-links": slow_links, "one-holder": one_holder}
WIDE_HOSTS = {"several-nodes": several_nodes, "hdfs": hdfs, "up": start_up}
