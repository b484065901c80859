import polars as pl

from mrjobs import agg


def map_batch(frame, emit):
    words = frame.select(word=pl.col("line").str.split(" ").explode())
    emit.frame(words, key="word", value=pl.lit(1))


reducer = agg.sum
