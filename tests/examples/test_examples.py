"""Each example against the same answer worked out plainly."""

import gzip
import hashlib
import re
from collections import Counter, defaultdict
from datetime import date
from pathlib import Path

import numpy as np
import pytest

import mrjobs

EXAMPLES = Path(__file__).parents[2] / "examples"
TEXTS, LOGS, SHOP = (EXAMPLES / "data" / name for name in ("texts", "logs", "shop"))


def run(name, *datasets, **options):
    options = {"split_size": 300, "debug": True, **options}
    return mrjobs.run(EXAMPLES / f"{name}.py", *datasets, **options)


def all_text():
    return "".join(path.read_text() for path in TEXTS.iterdir())


def expected_requests():
    requests = defaultdict(list)
    for path in LOGS.glob("*/*"):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for fields in map(str.split, data.decode().splitlines()):
            requests[fields[6].partition("?")[0]].append((fields[8], float(fields[10])))
    assert sum(map(len, requests.values())) == 200
    return {
        endpoint: {
            "requests": len(rows),
            "statuses": Counter(status for status, _ in rows),
            "p95_seconds": pytest.approx(np.quantile([seconds for _, seconds in rows], 0.95)),
        }
        for endpoint, rows in requests.items()
    }


def test_wordcount():
    assert run("wordcount", TEXTS).to_dict() == Counter(all_text().split())


def test_top_words():
    expected = Counter(all_text().lower().split()).most_common(3)
    found = run("top_words", TEXTS, args={"n": "3"})
    assert [(row["word"], row["count"]) for _, row in found] == expected


def test_inverted_index():
    expected = defaultdict(list)
    for path in sorted(TEXTS.iterdir()):
        for word in set(re.findall(r"\w+", path.read_text().lower())):
            expected[word].append(str(path))
    assert run("inverted_index", TEXTS).to_dict() == expected


def test_access_logs():
    assert run("access_logs", LOGS, split_size=2000).to_dict() == expected_requests()


def test_sales_by_month():
    assert run("sales_by_month", SHOP / "orders", split_size=40).to_dict() == {
        date(2026, 1, 1): {"orders": 4, "sales": 519.75},
        date(2026, 2, 1): {"orders": 3, "sales": 1300.25},
    }


def test_join_keeps_an_order_whose_customer_is_unknown():
    inputs = {"customers": SHOP / "customers.csv", "orders": SHOP / "orders"}
    assert run("join", inputs=inputs, split_size=40).to_polars().rows() == [
        ("001", "Harbour Café", 120.5),
        ("001", "Harbour Café", 19.25),
        ("002", "Rope, Sail & Co", 80.0),
        ("002", "Rope, Sail & Co", 1250.75),
        ("003", "Orchard Stores", 300.0),
        ("003", "Orchard Stores", 7.5),
        ("009", None, 42.0),
    ]


def test_files_that_differ_by_host(start_cluster):
    roots = ["hosts/{node}={data}"]
    cluster = start_cluster(name="web1", roots=roots)
    cluster.add_node("web2", roots=roots)
    for name, node in cluster.nodes.items():
        for path in (LOGS / name).iterdir():
            (node.data / path.name).write_bytes(path.read_bytes())
        (node.data / "notes.txt").write_text("the same on both\n")
    (cluster.nodes["web2"].data / "access.log.2").write_text("cut off in mid-wri")

    logs = cluster.client.submit(
        EXAMPLES / "access_logs.py", "hosts/*/access.log*", max_bad_records=1
    ).result()
    assert logs.to_dict() == expected_requests()
    assert logs.summary.skipped_records == 1

    copies = cluster.client.submit(EXAMPLES / "duplicate_files.py", "hosts/*/**").result()
    digest = hashlib.sha256(b"the same on both\n").hexdigest()
    assert copies.to_dict() == {digest: ["hosts/web1/notes.txt", "hosts/web2/notes.txt"]}
