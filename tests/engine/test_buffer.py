"""`emit` is rewritten to fit the pairs it has seen. No pair may show whether it fitted."""

import copy
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest

from mrjobs.engine import columns
from mrjobs.engine.budget import Budget
from mrjobs.engine.buffer import Buffer
from mrjobs.engine.packing import Unsupported
from mrjobs.errors import UsageError
from tests.engine.harness import typed

KEYS = [
    "a", "\ud800", 1, 2**70, 1.5, True, None, b"k", date(2026, 1, 2), datetime(2026, 1, 2),
    ("a", 1), ("a", None), ("a", 1.5), ("a",), (("a", 1), 2), (),
]  # fmt: skip
VALUES = [
    *KEYS, 1.0, "x" * 2000, Decimal("1.5"), datetime(2026, 1, 2, tzinfo=UTC), [1], ("a", [1]),
    {"a": 1, "b": 2}, {"b": 1, "a": 2}, {"a": 1, "b": [2]}, {"a": 1}, {"x: break": 1}, {1: 2},
    np.arange(3.0), np.arange(3), np.arange(4.0), np.arange(6.0)[::2], np.zeros((3, 1)),
]  # fmt: skip


def collecting(**options):
    got = []

    def deliver(pairs):
        got.extend(zip(*map(columns.to_python, pairs[:3]), strict=True))

    return Buffer(deliver, Budget(buffer_rows=5), **options), got


@pytest.mark.parametrize("seed", range(150))
@pytest.mark.parametrize("held", [False, True])
def test_runs_of_any_forms_come_out_as_they_went_in(seed, held):
    r = random.Random(seed)
    buffer, got = collecting(held=held)
    sent, emit, key = [], buffer.emit, r.choice(KEYS)
    for origin in range(8):
        key, value = r.choice([key, r.choice(KEYS)]), r.choice(VALUES)
        buffer.mark(origin)
        for _ in range(r.choice([1, 3, 14])):
            emit = r.choice([emit, buffer.emit])  # A script may keep an earlier one.
            given = copy.deepcopy(value)
            emit(key, given)
            sent.append((key, value, origin))
            spoil(given)
            if held:
                emit(r.choice(KEYS), r.choice(VALUES))
                buffer.truncate(len(buffer) - 1)
                buffer.flush_if_full()
    buffer.close()
    assert typed(got) == typed(sent)


def spoil(value):
    for item in value.values() if type(value) is dict else value if type(value) is tuple else ():
        spoil(item)
    if type(value) in (list, dict):
        value.clear()
    elif type(value) is np.ndarray:
        value.fill(-1)


@pytest.mark.parametrize("usual", [(1, 2), (1, Decimal(2))])
def test_a_refused_pair_leaves_nothing_behind(usual):
    buffer, got = collecting()
    for _ in range(12):
        buffer.emit("k", usual)
        with pytest.raises(Unsupported):
            buffer.emit("k", (1, object()))
    buffer.close()
    assert got == [("k", usual, 0)] * 12


def test_every_emit_of_a_closed_buffer_refuses():
    buffer, _ = collecting()
    emits = set()
    for n in range(12):
        buffer.emit("k", n)
        emits.add(buffer.emit)
    buffer.close()
    assert len(emits) == 2
    for emit in emits:
        with pytest.raises(UsageError, match="task that has ended"):
            emit("k", 1)
