"""Dask: bags in a warm pool of processes; data frames on a local cluster and in threads.

On a local cluster, bags take several times as long, most of it in handing back a large result.
"""

import atexit
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from operator import itemgetter
from pathlib import Path

import dask
import dask.bag as db
from toolz import partition_all

from benchmarks.jobs.shared import SHAPES, adder
from benchmarks.sides import CORES, bytes_a_partition, files_of


@cache
def _cluster():
    from distributed import Client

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


@cache
def _pool():
    return ProcessPoolExecutor(CORES, mp_context=get_context("spawn"))


def _compute(bag):
    return bag.compute(scheduler="processes", pool=_pool(), chunksize=1)


def _scheduler(threads):
    return "threads" if threads else _cluster()


def _lines(folder):
    files = files_of(folder)
    if len(files) < CORES:
        return db.read_text(files, blocksize=bytes_a_partition(folder))
    return db.read_text(files, files_per_partition=min(500, -(-len(files) // CORES)))


def word_count(folder):
    return _compute(_lines(folder).map(str.split).flatten().frequencies())


def _count_partition(lines):
    counts = Counter()
    for batch in partition_all(2000, lines):
        counts.update("".join(batch).split())
    return counts


def _add_counts(counts):
    total = Counter()
    for each in counts:
        total.update(each)
    return total


def word_count_batched(folder):
    return _compute(_lines(folder).reduction(_count_partition, _add_counts))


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
    return [pair for _, pair in _compute(folded)]


def ids(folder):
    import dask.dataframe as dd

    totals = dd.read_parquet(folder).groupby("id")["amount"].sum().compute(scheduler="threads")
    totals.reset_index().to_parquet("dask.parquet")
    return Path("dask.parquet")
