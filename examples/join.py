"""Join customers with their orders, when both are too large to hold in memory.

    mrjobs run examples/join.py --input customers=examples/data/shop/customers.csv \\
        --input orders=examples/data/shop/orders
"""

from mrjobs import job

columns = {
    "customers": {"customer": str, "name": str},
    "orders": {"customer": str, "amount": float},
}
key_names = ("customer",)


def map_record(record, emit):
    emit(record["customer"], (job.input, record))


def reducer(customer, rows):
    # Two passes, so that a customer's orders are never all in memory.
    names = [row["name"] for source, row in rows if source == "customers"]
    for source, row in rows:
        if source == "orders":
            for name in names or [None]:
                yield {"name": name, "amount": row["amount"]}
