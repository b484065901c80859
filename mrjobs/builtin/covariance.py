"""Covariance and correlation of two columns of a table or a blocked matrix."""

from typing import Any

from mrjobs import agg, job
from mrjobs.builtin import check_arguments
from mrjobs.matrix.samples import Sampler, one_column

check_arguments("covariance", job.args)
PAIR = [one_column(job.args[name], name) for name in ("x", "y")]
SAMPLER = Sampler(agg.covariance.statistic, job.args, job.matrix)

columns = SAMPLER.declared(PAIR)
key_names = SAMPLER.key_names("columns")
reuse = True


def map_batch(batch: Any, emit: Any) -> None:
    SAMPLER.emit(batch, emit, PAIR, f"{PAIR[0]},{PAIR[1]}")


reducer = agg.covariance(weight_kind=job.args.get("weight_kind"))
