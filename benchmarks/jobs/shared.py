"""Python that every contender runs unchanged. Our jobs get it as a shipped file."""

import operator
from itertools import pairwise

GAP_SECONDS = 1800


def summarise_sessions(events):
    """How many sessions one user's (time, amount) events make, and their total amount."""
    events = sorted(events)
    gaps = sum(after[0] - before[0] > GAP_SECONDS for before, after in pairwise(events))
    return 1 + gaps, sum(amount for _, amount in events)


def _array(user, ts, city, amount):
    import numpy as np

    return city, np.array([float(amount), 1.0, int(ts) % 60])


SHAPES = {
    "text": lambda user, ts, city, amount: (user, float(amount)),
    "integer": lambda user, ts, city, amount: (int(user[1:]), float(amount)),
    "tuple": lambda user, ts, city, amount: ((city, int(ts) // 3600), float(amount)),
    "unicode": lambda user, ts, city, amount: ("Ünïcödé-鍵-🔑" * 8 + user, float(amount)),
    "distinct": lambda user, ts, city, amount: (user + ts + amount, float(amount)),
    "hot": lambda user, ts, city, amount: ("hot" if ts[-1] < "9" else user, float(amount)),
    "dict": lambda user, ts, city, amount: (user, {"amount": float(amount), "n": 1}),
    "array": _array,
}


def _add_fields(first, second):
    return {"amount": first["amount"] + second["amount"], "n": first["n"] + second["n"]}


def adder(shape):
    return _add_fields if shape == "dict" else operator.add
