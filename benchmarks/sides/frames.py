"""Polars, pandas and NumPy, in process."""

from functools import cache
from pathlib import Path

import pandas as pd
import polars as pl
import scipy.sparse

from benchmarks.jobs.shared import GAP_SECONDS

_AMOUNT = pl.col("amount")


def _events(folder):
    return pl.scan_csv(folder / "*", schema_overrides={"amount": pl.Float64})


def word_count(folder):
    lines = pl.scan_csv(folder / "*", has_header=False, schema={"line": pl.String})
    words = lines.select(word=pl.col("line").str.split(" ")).explode("word")
    return words.group_by("word").len().collect(engine="streaming")


def sessions(folder):
    gaps = (pl.col("ts").sort().diff() > GAP_SECONDS).sum()
    return _events(folder).group_by("user").agg(gaps + 1, _AMOUNT.sum()).collect()


def group_by(folder):
    return _events(folder).group_by("city").agg(_AMOUNT.sum(), pl.len()).collect(engine="streaming")


def hot_key(folder):
    key = pl.when(pl.col("ts") % 2 == 0).then(pl.lit("hot")).otherwise("user")
    return _events(folder).group_by(key).agg(_AMOUNT.sum()).collect(engine="streaming")


def moments(folder):
    x = _AMOUNT
    statistics = {"n": x.count(), "mean": x.mean(), "var": x.var(), "skew": x.skew()}
    return _events(folder).select(**statistics, kurtosis=x.kurtosis()).collect()


def ids(folder):
    pl.scan_parquet(folder).group_by("id").agg(_AMOUNT.sum()).sink_parquet("polars.parquet")
    return Path("polars.parquet")


def polars_matrix(folder, sparse=False):
    cells = pl.read_csv(folder / "matrix.csv", has_header=False).to_numpy()
    return scipy.sparse.csr_array(cells) if sparse else cells


def pandas_matrix(folder, sparse=False):
    cells = pd.read_csv(folder / "matrix.csv", header=None, engine="pyarrow").to_numpy()
    return scipy.sparse.csr_array(cells) if sparse else cells


_loaded = cache(polars_matrix)


def matmul(folder, right):
    """With both matrices already in memory."""
    return _loaded(folder) @ _loaded(Path(right))
