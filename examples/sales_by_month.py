"""Orders and sales for each month, a frame of CSV rows at a time.

mrjobs run examples/sales_by_month.py examples/data/shop/orders
"""

from datetime import date

import polars as pl

from mrjobs import agg

columns = {"day": date, "amount": float}
key_names = ("month",)


def map_batch(orders, emit):
    emit.frame(orders, key=pl.col("day").dt.month_start(), value="amount")


reducer = {"orders": agg.count, "sales": agg.sum}
