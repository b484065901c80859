import polars as pl

columns = {"user": str, "ts": int, "amount": float}


def map_batch(frame, emit):
    key = pl.when(pl.col("ts") % 2 == 0).then(pl.lit("hot")).otherwise("user")
    emit.frame(frame.with_columns(key=key), key="key", value="amount")


def reducer(key, amounts):
    return sum(amounts)
