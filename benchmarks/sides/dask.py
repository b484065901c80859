"""Dask: bags on a local cluster with one process a core; data frames there and in threads."""

import atexit
from collections import Counter
from functools import cache
from operator import itemgetter
from pathlib import Path

import dask
import dask.bag as db
from distributed import Client

from benchmarks.jobs.shared import SHAPES, adder
from benchmarks.sides import CORES, bytes_a_partition, files_of


@cache
def _cluster():
    client = Client(
        n_workers=CORES,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        set_as_default=False,
    )
    atexit.register(client.close)
    return client


def _scheduler(threads):
    return "threads" if threads else _cluster()


def _lines(folder):
    files = files_of(folder)
    if len(files) < CORES:
        return db.read_text(files, blocksize=bytes_a_partition(folder))
    return db.read_text(files, files_per_partition=min(500, -(-len(files) // CORES)))


def word_count(folder):
    return _lines(folder).map(str.split).flatten().frequencies().compute(scheduler=_cluster())


def _count_partition(lines):
    return Counter("".join(lines).split())


def _add_counts(counts):
    total = Counter()
    for each in counts:
        total.update(each)
    return total


def word_count_batched(folder):
    return _lines(folder).reduction(_count_partition, _add_counts).compute(scheduler=_cluster())


def _events(folder, columns):
    import dask.dataframe as dd

    blocksize = bytes_a_partition(folder)
    return dd.read_csv(files_of(folder), usecols=columns, blocksize=blocksize, engine="pyarrow")


def group_by(folder, threads):
    totals = _events(folder, ["city", "amount"]).groupby("city")["amount"].agg(["sum", "count"])
    return totals.compute(scheduler=_scheduler(threads)).reset_index()


def moments(folder, threads):
    x = _events(folder, ["amount"])["amount"]
    statistics = (x.count(), x.mean(), x.var(), x.skew(), x.kurtosis())
    return [dask.compute(*statistics, scheduler=_scheduler(threads))]


def _pairs(lines, shape):
    pair = SHAPES[shape]
    return (pair(*line[:-1].split(",")) for line in lines)


def shaped(folder, shape):
    add = adder(shape)
    pairs = _lines(folder).map_partitions(_pairs, shape)
    folded = pairs.foldby(itemgetter(0), lambda first, then: (first[0], add(first[1], then[1])))
    return [pair for _, pair in folded.compute(scheduler=_cluster())]


def ids(folder):
    import dask.dataframe as dd

    totals = dd.read_parquet(folder).groupby("id")["amount"].sum().compute(scheduler="threads")
    totals.reset_index().to_parquet("dask.parquet")
    return Path("dask.parquet")
