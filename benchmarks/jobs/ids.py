from mrjobs import agg


def map_batch(frame, emit):
    emit.frame(frame, key="id", value="amount")


reducer = agg.sum
