"""Count, mean, variance, skewness and kurtosis of columns of a table or a blocked matrix."""

from typing import Any

from mrjobs import agg, job
from mrjobs.builtin import check_arguments
from mrjobs.matrix.samples import Sampler, column_list

check_arguments("moments", job.args)
CHOSEN = column_list(job.args["column"], "column")
SAMPLER = Sampler(agg.moments.statistic, job.args, job.matrix)
ORDER = int(job.args["order"]) if job.args.get("order") else None

columns = SAMPLER.declared(CHOSEN)
key_names = SAMPLER.key_names("column")
reuse = True


def map_batch(batch: Any, emit: Any) -> None:
    for column in CHOSEN:
        SAMPLER.emit(batch, emit, [column], column)


reducer = agg.moments(order=ORDER, weight_kind=job.args.get("weight_kind"))
