"""Matrices, statistics and their examples on a real cluster of two nodes."""

import contextlib
import itertools
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from tests.matrix.stored import csv_text, random_matrix, store
from tests.support.processes import output_of

EXAMPLES = Path(__file__).parents[2] / "examples"


def spread(cluster, folder, values, header=None):
    """Four parts, on the two nodes in turn."""
    for number, part in enumerate(np.array_split(values, 4)):
        node = cluster.nodes["ab"[number % 2]]
        node.write(f"{folder}/part-{number}.csv", csv_text(part, header))


def test_from_text_to_a_product_and_its_moments(cluster, folder):
    x, w = random_matrix(3300, 4), random_matrix(4, 2, seed=1)
    weights = random_matrix(3300, 1, density=0.3, seed=2)
    client = cluster.client
    for name, values in {"x": x, "w": w, "weights": weights}.items():
        spread(cluster, f"{folder}/{name}-text", values)
        job = client.submit("matrix", f"{folder}/{name}-text", output=f"{folder}/{name}")
        job.result()
    client.submit(
        "matmul", f"{folder}/x", sides={"right": f"{folder}/w"}, output=f"{folder}/xw"
    ).result()

    script = cluster.script("""
        from mrjobs import job

        def map_line(line, emit):
            emit(line, job.matrix("product").to_numpy())

        reducer = None
    """)
    cluster.nodes["b"].write(f"{folder}/one.txt", "product\n")
    fetched = client.submit(script, f"{folder}/one.txt", sides={"product": f"{folder}/xw"})
    assert_array_equal(fetched.result().to_dict()["product"], x @ w)

    args = {"x": 0, "y": 1, "weight_matrix": f"{folder}/weights"}
    figures = client.submit("covariance", f"{folder}/xw", args=args).result().to_dict()["0,1"]
    expected = np.cov((x @ w).T, fweights=weights[:, 0].astype(int))[0, 1]
    assert figures["covariance"] == pytest.approx(expected, rel=1e-12)


def test_moments_from_the_command_line_are_reused(cluster, folder):
    values = random_matrix(1000, 2)
    spread(cluster, folder, values, "a,b")
    done = cluster.cli("submit", "moments", folder, "--arg", "column=b", "--arg", "order=2")
    assert json.loads(done.stdout) == {"key": "b", "value": pytest.approx(values[:, 1].var())}
    again = cluster.client.submit("moments", folder, args={"column": "b", "order": "2"}).wait()
    assert again["reused_bytes"] == again["input_bytes"] > 0


def test_touching_one_block_moves_one_partition_once_a_node(cluster, folder, tmp_path):
    values = sparse.random_array((40_000, 1000), density=0.001, format="csr", rng=0)
    files = {path.name: path.read_bytes() for path in store(tmp_path / "m", values).iterdir()}
    partitions = {content: name for name, content in files.items() if name.startswith("part-")}
    assert len(partitions) == 10
    for name, content in files.items():
        cluster.nodes["a"].write(f"{folder}/m/{name}", content)
    nodes = {name: cluster.nodes[name] for name in "ab"}
    for (name, node), number in itertools.product(nodes.items(), range(4)):
        node.write(f"{folder}/in/{name}{number}.txt", "line\n")
    script = cluster.script("""
        from mrjobs import job

        def mapper(files, emit):
            total = job.matrix("m").block(21, 0).sum()
            emit(job.node, (total, job.side_file("m", "part-00005.mrblocks").stat().st_ino))

        def reducer(node, seen):
            return list(seen)
    """)

    def copies(node):
        """Each partition that the node has fetched, by inode: a second transfer makes another."""
        found = {}
        for parent, _, names in os.walk(node.home):
            for path in (Path(parent, name) for name in names):
                with contextlib.suppress(OSError):  # The node is tidying up meanwhile.
                    facts = path.stat()
                    if facts.st_size in map(len, partitions) and not path.is_relative_to(node.data):
                        found[facts.st_ino] = partitions.get(path.read_bytes())
        return {inode: name for inode, name in found.items() if name}

    options = {"sides": {"m": f"{folder}/m"}, "partition_max": 1, "locality": "strict"}
    jobs = [cluster.client.submit(script, f"{folder}/in", **options).result() for _ in range(2)]

    for name, node in nodes.items():
        totals, inodes = zip(*(seen for job in jobs for seen in job.to_dict()[name]), strict=True)
        assert_allclose(totals, [values[21_000:22_000].sum()] * 8)
        assert copies(node) == dict.fromkeys(inodes, "part-00005.mrblocks")
        assert len(set(inodes)) == 1


def test_lookup_join(cluster, folder):
    a, b = cluster.nodes["a"], cluster.nodes["b"]
    a.write(f"{folder}/customers.csv", "customer,name,country\n007,Ada,NA\n7,Bo,SE\n8,Cy,SE\n")
    a.write(f"{folder}/orders/1.csv", "customer,amount\n007,1.5\n7,2\n")
    b.write(f"{folder}/orders/2.csv", "amount,customer\n4,8\n8,9\n16,007\n")
    job = cluster.client.submit(
        EXAMPLES / "lookup_join.py",
        f"{folder}/orders",
        sides={"customers": f"{folder}/customers.csv"},
    )
    assert job.result().to_dict() == {
        "NA": {"orders": 2, "amount": 17.5},
        "SE": {"orders": 2, "amount": 6},
        None: {"orders": 1, "amount": 8},
    }
    assert job.status()["counters"] == {"orders with no known country": 1}


def test_kmeans(cluster, folder):
    random = np.random.default_rng(0)
    clouds = [random.normal(centre, 1, (200, 2)).round(3) for centre in ([0, 0], [20, 5], [40, -5])]
    spread(cluster, folder, random.permutation(np.vstack(clouds)), "x,y")
    start = "[[0, 0], [12, 0], [25, 0], [900, 900]]"
    command = [EXAMPLES / "kmeans.py", folder, "--columns", "x", "y", "--centres", start]
    centres = json.loads(output_of([sys.executable, *command], env=cluster.env))
    assert_allclose(centres, [*(cloud.mean(axis=0) for cloud in clouds), [900, 900]])
