"""Total sales by country, looking each order's customer up in a small table.

    mrjobs submit examples/lookup_join.py 'shop/orders/*.csv' --side customers=shop/customers.csv

The table reaches each node once and is loaded once a runner, so the orders are never shuffled.
`--file customers` ships a table from your own machine instead.
"""

from functools import cache

import polars as pl

from mrjobs import agg, job

columns = {"customer": str, "amount": float}
key_names = ("country",)
reuse = True


@cache
def customers():
    return pl.read_csv(job.side("customers"), columns=["customer", "country"], infer_schema=False)


def map_batch(orders, emit):
    # A customer listed twice would double their orders: "m:1" makes that an error.
    joined = orders.join(customers(), on="customer", how="left", validate="m:1")
    job.count("orders with no known country", joined["country"].null_count())
    emit.frame(joined, key="country", value="amount")


reducer = {"orders": agg.count, "amount": agg.sum}
