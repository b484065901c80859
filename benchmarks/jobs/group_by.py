from mrjobs import agg

columns = {"city": str, "amount": float}


def map_batch(frame, emit):
    emit.frame(frame, key="city", value="amount")


reducer = {"total": agg.sum, "n": agg.count}
