"""The map forms, `job`, steps, bad records, output files and damaged sources."""

import errno
import os
import subprocess
import sys

import polars as pl
import pytest

from mrjobs.engine import taskfile
from mrjobs.protocol.work import HotKey, Side, Source

SALES = {"a.csv": "city,amount\nOslo,1.5\nRome,2\n", "b.csv": "amount,city\n4,Oslo\n"}


@pytest.mark.parametrize(
    "function",
    [
        "def map_record(record, emit): emit(record['city'], record['amount'])",
        "def map_batch(frame, emit): emit.frame(frame, key='city', value='amount')",
        "def mapper(files, emit): [emit.frame(pl.read_csv(f), 'city', 'amount') for f in files]",
    ],
)
@pytest.mark.parametrize("split_size", [None, 3])
def test_map_forms_agree(make, function, split_size):
    job = make(f"columns = {{'city': str, 'amount': float}}\n{function}\nreducer = agg.sum", SALES)
    assert job.run(split_size=split_size, reducers=2).to_dict() == {"Oslo": 5.5, "Rome": 2}


def test_emit_and_emit_frame_keep_their_order(make):
    job = make("""
        def map_batch(frame, emit):
            emit(3, "a")
            emit.frame(pl.DataFrame({"k": [2], "v": ["b"]}), key=["k"], value=["v", "k"])
            emit(1, "c")
        reducer = None
    """)
    assert list(job.run()) == [(3, "a"), ((2,), ("b", 2)), (1, "c")]


def test_a_mapper_may_emit_from_several_threads(make):
    job = make("""
        from concurrent.futures import ThreadPoolExecutor
        def mapper(files, emit):
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda k: [emit(k, k) for _ in range(20_000)], range(4)))
        reducer = agg.sum
    """)
    assert job.run().to_dict() == {k: k * 20_000 for k in range(4)}


def test_job_describes_every_phase(make, capsys):
    job = make(
        """
        LIMIT = job.args["n"]
        TABLE = job.side("table").read_text() + job.side("note.txt").read_text()
        job.count("loads")
        def map_line(line, emit):
            job.count("lines")
            job.count("weight", np.float32(0.5))
            job.progress(7)
            job.log(line)
            emit(job.file, (job.input, job.split, job.node, LIMIT, TABLE))
        def reducer(key, values):
            return (*values[0], job.args["n"], job.file, len(job.id))
        """,
        {"other": "o\n", "table": "t"},
        args={"n": 2**70},
        shipped={"note.txt": "n"},
        sides={"table": Side("table", ())},
    )
    assert job.run().to_dict()["table"] == ("", 1, "here", 2**70, "tn", 2**70, None, 12)
    assert job.counters() == {"lines": 2, "weight": 1.0}
    assert capsys.readouterr().out == "o\nt\n"
    assert max(job.hosts[1].fractions) == job.hosts[2].fractions[-1] == 1


def test_a_mapper_asks_for_each_files_source(make):
    script = "def mapper(files, emit): [emit(f.name, tuple(job.source(f))) for f in files]"
    result = make(script + "\nreducer = None", {"d/p.jpg": b"\xff"}).run()
    assert list(result) == [("p.jpg", ("d/p.jpg", ("here",), ""))]


@pytest.mark.parametrize(
    ("call", "kind", "said"),
    [
        ("job.file", "script", "use job.source(f).path"),
        ("job.side('x')", "script", "add --side x=PATH"),
        ("job.previous", "script", "only for a later step"),
        ("job.output_file('x')", "script", "needs --output"),
        ("job.count('n', 2**63)", "limit", "within 64 bits"),
        ("[job.count(str(n)) for n in range(9999)]", "limit", "at most 1000 counters"),
        ("bytearray(2**60)", "limit", "MemoryError"),
    ],
)
def test_misuse_of_job(make, call, kind, said):
    failure = make(f"def mapper(files, emit): {call}\nreducer = None").failure()
    assert (failure.kind, failure.script_line) == (kind, 2)
    assert said in failure.message


def test_output_that_may_be_reused_cannot_depend_on_job_split(make):
    script = "def map_line(line, emit): emit(job.split, 1)\nreducer = agg.sum\nreuse = True"
    assert "cannot set reuse = True" in make(script).failure().message


def test_the_largest_key_is_reported(make):
    job = make("def map_line(w, emit): emit(w, 1)\ndef reducer(k, v): ...", "a\nb\nb\nc\n")
    job.run()
    assert job.outcomes[-1].hot_key == HotKey("'b'", 2)


def test_named_inputs_have_their_own_columns(make):
    job = make(
        """
        columns = {"users": {"id": int, "name": str}, "orders": {"user": int, "total": float}}
        def map_record(record, emit):
            emit(*record.values()) if job.input == "users" else emit(record["user"], record)
        def reducer(key, values): return list(values)
        """,
        {"users/u.csv": "id,name\n1,Ann\n", "orders/o.jsonl": '{"user": 1, "total": 2}\n'},
        input_names=("users", "orders"),
    )
    assert job.run().to_dict() == {1: [{"user": 1, "total": 2.0}, "Ann"]}


WORDS = {"a": "b a c\nb\n", "b": "c b d\n"}
COUNT = "Step(map_line=lambda line, emit: [emit(w, 1) for w in line.split()], reducer=agg.sum)"
SWAP = "map_pair=lambda key, value, emit: emit(value, key)"


@pytest.mark.parametrize(
    ("steps", "names", "expected"),
    [
        (
            f"{COUNT}, Step({SWAP}, reducer=agg.largest(2))",
            ["map", "reduce + map 2", "reduce 2"],
            [(1, ["d", "a"]), (2, ["c"]), (3, ["b"])],
        ),
        (
            f"{COUNT}, Step({SWAP}, reducer=None)",
            ["map", "reduce + map 2"],
            [(1, "a"), (3, "b"), (2, "c"), (1, "d")],
        ),
        (
            f"{COUNT}, Step({SWAP}, reducer=None), Step({SWAP}, reducer=lambda k, v: sum(v))",
            ["map", "reduce + map 2 + map 3", "reduce 3"],
            [("a", 1), ("b", 3), ("c", 2), ("d", 1)],
        ),
        (
            f"Step(map_line=lambda l, emit: emit(l, 0), reducer=None), Step({SWAP}, reducer=None)",
            ["map + map 2"],
            [(0, "b a c"), (0, "b"), (0, "c b d")],
        ),
        (
            f"{COUNT}, Step(map_line=lambda l, emit: emit(l, job.previous[l[0]]), reducer=None)",
            ["map", "reduce", "map 2"],
            [("b a c", 3), ("b", 3), ("c b d", 2)],
        ),
    ],
)
def test_steps(make, either_budget, steps, names, expected):
    job = make(f"steps = [{steps}]", WORDS)
    assert [stage.name for stage in job.inspect().stages] == names
    assert list(job.run()) == list(job.run(reducers=3, split_size=4)) == expected


BAD = """
    columns = {"n": int}
    def map_record(record, emit):
        job.count("seen")
        for _ in range(20):
            emit("k", 1)
        emit.frame(pl.DataFrame(record), key=pl.lit("framed"), value="n")
        emit("inverse", 1 // record["n"])
    reducer = agg.sum
"""


def test_bad_records_are_set_aside_with_what_they_emitted_and_counted(make, either_budget):
    job = make(BAD, {"a.csv": "n\n0\n1\nabc\n0\n1\n"}, max_bad_records=3)
    assert job.run().to_dict() == {"framed": 2, "inverse": 2, "k": 40}
    assert job.counters() == {"seen": 2}
    bad = sorted(job.outcomes[0].bad_records, key=lambda failure: failure.line)
    assert [(f.kind, f.path, f.line, f.record) for f in bad] == [
        ("script", "a.csv", 2, "0"),
        ("input", "a.csv", 4, "abc"),
        ("script", "a.csv", 5, "0"),
    ]
    assert "ZeroDivisionError" in bad[0].traceback


def test_reading_the_dataset_again_does_not_count_a_bad_record_twice(make):
    step = "Step(map_record=lambda record, emit: emit(0, record['n']), reducer=agg.sum)"
    script = f"columns = {{'n': int}}\nsteps = [{step}, {step}]"
    job = make(script, {"a.csv": "n\n1\nabc\n"}, max_bad_records=1)
    assert job.run().to_dict() == {0: 1}
    assert sum(len(outcome.bad_records) for outcome in job.outcomes) == 1


def test_one_bad_record_too_many_fails(make):
    failure = make(BAD, {"a.csv": "n\n0\n1\n0\n"}, max_bad_records=1).failure()
    assert "--max-bad-records 1" in str(failure)
    assert (failure.line, failure.script_line) == (4, 8)


def test_a_full_disk_is_the_nodes_fault_and_no_bad_record(make):
    script = f"def map_line(line, emit): raise OSError({errno.ENOSPC}, 'full')\nreducer = None"
    assert make(script, max_bad_records=5).failure().kind == "node"


@pytest.mark.parametrize(
    ("table_format", "read"),
    [("parquet", pl.read_parquet), ("csv", pl.read_csv), ("jsonl", pl.read_ndjson)],
)
def test_output_parts(make, table_format, read):
    job = make(f"steps = [{COUNT}]", WORDS, output="out/x", output_format=table_format)
    assert len(job.run(reducers=9)) == 0
    paths = sorted(job.home.glob("attempt-*/files/*"))
    listed = {(file.name, file.size) for outcome in job.outcomes for file in outcome.files}
    assert listed == {(path.name, path.stat().st_size) for path in paths}
    assert all(path.match(f"part-0000?.{table_format}") for path in paths)
    rows = pl.concat(map(read, paths)).sort("key").rows()
    assert rows == [("a", 1), ("b", 3), ("c", 2), ("d", 1)]


def test_a_script_may_write_its_own_output_files(make):
    script = "def map_line(line, emit): job.output_file('own').write_text(line)\nreducer = None"
    job = make(script, output="out/x")
    job.run()
    assert [(file.name, file.size) for file in job.outcomes[0].files] == [("own", 1)]


@pytest.fixture
def mapped(make, spilling):
    script = "def map_line(line, emit): [emit(n, n) for n in range(300)]\nreducer = agg.sum"
    job = make(script)
    work = job.work(pieces=tuple(job.pieces()))
    job.attempt(work)
    sources = (Source(work.attempt, "here", (0,)),)
    return job, job.home / "outputs" / work.attempt, sources


def test_an_extract_serves_a_reducer_as_the_whole_file_does(mapped):
    job, path, sources = mapped
    work = job.work(1, final=True, sources=sources, buckets=(100, 200))
    whole, size = job.attempt(work), path.stat().st_size
    path.write_bytes(b"".join(list(taskfile.extract(path, 100, 200))))
    assert job.attempt(work) == whole
    assert whole.records_out > 0
    assert path.stat().st_size < size


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[:7] + b"\x02" + data[8:],
        lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:],
        lambda data: data[:-20] + bytes([data[-20] ^ 1]) + data[-19:],
    ],
)
def test_a_damaged_source_is_charged_to_its_producer(mapped, damage):
    job, path, sources = mapped
    path.write_bytes(damage(path.read_bytes()))
    failure = job.attempt(job.work(1, final=True, sources=sources)).failure
    assert (failure.kind, failure.sources) == ("fetch", (sources[0].attempt,))
    with pytest.raises(taskfile.DamagedOutput):
        taskfile.verify(path)


def test_output_is_the_same_in_every_process(tmp_path):
    program = """if True:
        import pathlib, sys
        from tests.engine.harness import Job
        job = Job(pathlib.Path(sys.argv[1]), '''
            def map_line(line, emit):
                for n in range(12_000):
                    emit(("k", None, str(n % 3000)), (n / 7, {"a", "b", "c"} if n < 9 else None))
            reducers = {"sum": agg.sum.of(0), "n": agg.count_distinct.of(0)}, None
            steps = [Step(map_line=map_line, reducer=reducer) for reducer in reducers]
        ''')
        job.run(reducers=2)
        print([outcome.digest for outcome in job.outcomes])
    """
    printed = [
        subprocess.check_output(
            [sys.executable, "-c", program, tmp_path], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    ]
    assert printed[0] == printed[1]


def test_what_agents_import_loads_no_polars():
    program = """if True:
        import sys, mrjobs.builtin, mrjobs.engine.host, mrjobs.engine.taskfile
        assert not {"polars", "numpy"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", program], check=True)
