"""A plain Python loop in one process."""

import csv
import gzip
import io
import json
import urllib.request
from collections import Counter, defaultdict

from benchmarks.jobs.shared import SHAPES, adder


def _lines(folder):
    for path in folder.iterdir():
        with path.open() as file:
            yield from file


def word_count(folder):
    counts = Counter()
    for line in _lines(folder):
        counts.update(line.split())
    return counts


def shaped(folder, shape):
    pair, add, totals = SHAPES[shape], adder(shape), {}
    for line in _lines(folder):
        key, value = pair(*line[:-1].split(","))
        totals[key] = add(totals[key], value) if key in totals else value
    return totals


def _records(path, kind):
    if kind == "parquet":
        import pyarrow.parquet as pq

        for batch in pq.ParquetFile(path).iter_batches(columns=["city", "amount"]):
            yield from batch.to_pylist()
        return
    with (gzip.open if kind == "gzip" else open)(path, "rt", newline="") as file:
        yield from map(json.loads, file) if kind == "jsonl" else csv.DictReader(file)


def _total_by_city(records):
    totals = defaultdict(float)
    for record in records:
        totals[record["city"]] += float(record["amount"])
    return totals


def records(folder, kind):
    return _total_by_city(record for path in folder.iterdir() for record in _records(path, kind))


def hdfs_records(folder, namenode, user):
    def stream(name):
        url = f"http://{namenode}/webhdfs/v1/{folder.name}/{name}?op=OPEN&user.name={user}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as body:
            yield from csv.DictReader(io.TextIOWrapper(body, newline=""))

    return _total_by_city(record for path in folder.iterdir() for record in stream(path.name))
