import math
import random
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest

from mrjobs.engine import columns, grouping, keybytes, keycolumns, keyorder, keys
from mrjobs.protocol.work import Source
from tests.engine.harness import typed

IN_ORDER = [
    None, False, True,
    -math.inf, -(10**400), -(10**309), -(2**200) - 1, -(2**200), -(2**63) - 1, -(2**63),
    -(2**53) - 1, -1, -0.5, 0, 5e-324, 1, 1.5, 2**53, 2**53 + 1, 2**63 - 1, 2**63, 2**70 + 2**17,
    2**200 + 1, 10**400, math.inf, math.nan,
    "", "\x00", "a", "a\x00", "a\x00b", "ab", "é", "\ud800", "\U0001f600",
    b"", b"\x00", b"\x00\xff", b"\xff",
    date.min, date(1969, 12, 31), date.max,
    datetime.min, datetime(2026, 1, 2, 3, 4, 5, 6), datetime.max, datetime(2000, 1, 1, tzinfo=UTC),
    (), (None,), (1,), (1, None), (1, "a"), (2**80 + 2**20, 1), ("a",), ("a", 2), ("a\x00",),
    (b"\x00\xff", b""), ((), 1), ((1,), 1),
]  # fmt: skip

COLUMNS = {
    "text": lambda r: "".join(r.choices("aé ", k=r.randrange(20))),
    "long text": lambda r: "https://例え.example/" + r.choice("ab") * 30 + str(r.random()),
    "zeros": lambda r: "".join(r.choices("a\x00", k=r.randrange(20))),
    "bytes": lambda r: r.randbytes(r.randrange(3)),
    "int": lambda r: r.choice([1, -1]) * r.getrandbits(r.randrange(1, 64)),
    "edge int": lambda r: r.choice([2**63 - 1, -(2**63), 2**53 + 1, 0]),
    "float": lambda r: r.choice([r.random(), -r.random(), math.inf, math.nan]),
    "some whole": lambda r: r.choice([0.5, 3, None]),
    "bool": lambda r: r.choice([True, False, None]),
    "date": lambda r: date.fromordinal(r.randrange(1, 3_000_000)),
    "datetime": lambda r: datetime(1970, 1, 1) + timedelta(seconds=r.uniform(-1e10, 1e10)),
    "tuple": lambda r: (r.choice(["", "ab"]), r.randrange(-3, 999), (date(2026, 1, 2), b"x")),
    "tuple with zeros": lambda r: (r.choice(["a\x00", "b\x00c"]), r.randrange(5)),
    "tuple with None": lambda r: (r.choice(["a", None]), r.choice([2**80 + 2**20 + 1, 1])),
}


def test_canonical_form_sorts_as_keys_do_and_reads_back():
    encoded = [keys.encode(key) for key in IN_ORDER]
    assert encoded == sorted(set(encoded))
    assert typed(list(map(keys.decode, encoded))) == typed(IN_ORDER)


@pytest.mark.parametrize("name", COLUMNS)
def test_whole_columns_agree_with_single_keys(name):
    r = random.Random(name)
    given = [COLUMNS[name](r) for _ in range(2500)]
    one_by_one = [keys.encode(key) for key in given]

    encoded = keycolumns.encode(columns.from_python(given))

    assert encoded.to_list() == one_by_one
    assert typed(keycolumns.to_python(encoded)) == typed(given)
    assert keyorder.order(encoded).tolist() == sorted(range(2500), key=one_by_one.__getitem__)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("distinct", [True, False])
def test_order_is_that_of_the_bytes_and_stable(seed, distinct, monkeypatch):
    """Long shared stretches, keys that end inside them, and trailing zeros all make ties."""
    r = random.Random(seed)
    stems = [bytes(r.choices(b"\0\1\xff", k=r.randrange(40))) for _ in range(r.randrange(1, 9))]
    given = [
        r.choice(stems)[: r.choice([99, r.randrange(40)])] + r.randbytes(r.choice([0, 0, 1, 9]))
        for _ in range(6000)
    ]
    monkeypatch.setattr(keyorder, "seem_distinct", lambda column: distinct)
    assert keyorder.order(pl.Series(given)).tolist() == sorted(range(6000), key=given.__getitem__)


@pytest.mark.parametrize("collisions", [False, True])
@pytest.mark.parametrize("crowded", [0, 10**9])
def test_groups_are_exact_whatever_the_hashes(collisions, crowded, monkeypatch):
    r = random.Random(1)
    given = [(r.randrange(200), str(r.randrange(100))) for _ in range(8000)]
    monkeypatch.setattr(grouping, "_CROWDED", crowded)
    monkeypatch.setattr(grouping, "seem_distinct", lambda column: True)
    if collisions:
        real = pl.Series.hash
        monkeypatch.setattr(pl.Series, "hash", lambda own, seed: real(own, seed) & (2**64 - 2**61))
    numbers = {}
    expected = [numbers.setdefault(key, len(numbers)) for key in given]
    assert grouping.Groups.of(columns.from_python(given)).ids.tolist() == expected


def test_buckets_change_only_with_their_version():
    """Output of an interrupted job, and nodes with other library versions, rely on these."""
    encoded = keycolumns.encode(columns.from_python(["k", None, ("k", None), -1, "k" * 99]))
    assert (keybytes.BUCKETING, keybytes.buckets(encoded).tolist()) == (
        2,
        [841, 625, 271, 1017, 230],
    )


def test_a_keys_bucket_does_not_depend_on_its_neighbours():
    r = random.Random(1)
    given = [r.randbytes(size) for size in range(80) for _ in range(2)]
    alone = [keybytes.buckets(pl.Series([key]))[0] for key in given]
    assert keybytes.buckets(pl.Series(given)).tolist() == alone
    assert keybytes.buckets(pl.Series(given[::-1])).tolist() == alone[::-1]


@pytest.mark.parametrize(
    "key",
    [int, lambda n: n << 20, lambda n: n / 8, str, "{:060}".format, lambda n: divmod(n, 256)],
)
def test_regular_keys_spread_evenly(key):
    encoded = keycolumns.encode(columns.from_python([key(n) for n in range(102_400)]))
    counts = np.bincount(keybytes.buckets(encoded), minlength=1024)
    assert 50 < counts.min() <= counts.max() < 150


def test_output_bucketed_by_another_release_is_made_again(make, monkeypatch):
    job = make("def map_line(line, emit): emit(line, 1)\nreducer = agg.sum")
    mapping = job.work(pieces=tuple(job.pieces()))
    with monkeypatch.context() as earlier:
        earlier.setattr(keybytes, "BUCKETING", None)
        job.attempt(mapping)
    source = Source(mapping.attempt, "here", (0,))
    failure = job.attempt(job.work(1, final=True, sources=(source,), buckets=(0, 1024))).failure
    assert (failure.kind, failure.sources) == ("fetch", (mapping.attempt,))


def test_results_come_in_key_order(emitting, either_budget):
    shuffled = random.Random(1).sample(IN_ORDER, len(IN_ORDER))
    result = emitting([(key, 1) for key in shuffled], "agg.sum", tasks=3, reducers=4)
    assert typed([key for key, _ in result]) == typed(IN_ORDER)


@pytest.mark.parametrize("reducer", ["agg.count", "lambda key, values: len(values)"])
@pytest.mark.parametrize("tasks", [1, 4])
def test_equal_keys(emitting, reducer, tasks):
    result = emitting([(1, 0), (1.0, 0), (True, 0), ("1", 0)], reducer, tasks, reducers=3)
    assert typed(list(result)) == typed([(True, 1), (1, 2), ("1", 1)])


def test_equal_keys_through_frames(make):
    job = make("""
        def map_batch(frame, emit):
            for key in (1, 1.0, True, "1"):
                emit.frame(pl.DataFrame({"k": [key], "v": [0]}), key="k", value="v")
            for dtype in (pl.Int8, pl.Int32, pl.Int128, pl.Float32):
                emit.frame(frame, key=pl.lit(-1, dtype), value="line")
            emit(-1, None)
        reducer = agg.count
    """)
    assert typed(list(job.run(reducers=5))) == typed([(True, 1), (-1, 5), (1, 2), ("1", 1)])


@pytest.mark.parametrize("tasks", [1, 8])
def test_nans_are_one_key_and_so_are_zeros(emitting, tasks):
    bare = [math.nan, -math.nan, 0.0, -0.0]
    result = emitting([(k, 1) for k in bare + [(k,) for k in bare]], "agg.sum", tasks, reducers=3)
    assert typed(list(result)) == typed([(0, 2), (math.nan, 2), ((0,), 2), ((math.nan,), 2)])


def test_none_is_not_a_tuple_of_nones(emitting, spilling):
    pairs = [((None, None), 1)] * 7 + [(None, 1)] * 7
    assert list(emitting(pairs, "agg.sum")) == [(None, 7), ((None, None), 7)]


def test_aware_datetimes_are_instants(emitting, make):
    noon = datetime(2026, 6, 1, 12, tzinfo=UTC)
    elsewhere = noon.astimezone(timezone(timedelta(hours=2)))
    assert typed(list(emitting([(noon, 1), (elsewhere, 1)], "agg.sum"))) == typed([(noon, 2)])
    zoned = pl.Series([noon]).dt.convert_time_zone("Asia/Tokyo")
    assert keycolumns.encode(columns.from_polars(zoned))[0] == keys.encode(noon)


def test_numpy_scalars_count_as_python_ones(emitting):
    given = [np.int8(1), np.float32(1), np.str_("a"), np.True_, ("a", np.uint64(2**63))]
    result = emitting([(key, 1) for key in given], "agg.sum")
    assert typed(list(result)) == typed([(True, 1), (1, 2), ("a", 1), (("a", 2**63), 1)])


@pytest.mark.parametrize("reducers", [127, 128, 129, 257])
def test_many_reducers(emitting, reducers):
    result = emitting([(n, n) for n in range(5000)], "agg.sum", reducers=reducers)
    assert list(result) == [(n, n) for n in range(5000)]


@pytest.mark.parametrize(
    ("key", "named"),
    [("[1]", "list"), ("('a', {1})", "set"), ("object()", "object"), ("1j", "complex")],
)
def test_other_types_of_key_are_refused_where_they_are_emitted(make, key, named):
    failure = make(f"""
        def map_line(line, emit):
            emit(("a", 1), 1)
            emit({key}, 1)
        reducer = agg.sum
    """).failure()
    assert f"a key cannot be of type {named}" in failure.message
    assert (failure.kind, failure.script_line, failure.line) == ("script", 4, 1)
