from mrjobs import agg

columns = {"city": str, "amount": float}


def map_record(record, emit):
    emit(record["city"], record["amount"])


reducer = agg.sum
