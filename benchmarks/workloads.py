"""The comparisons with peers: the headline ones, and a wide list of every other feature."""

import secrets
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.bench import Bench, Entrant, Target, Workload
from benchmarks.report import Row


def ours(way: str, job: str, label: str = "mrjobs", **options: Any) -> Entrant:
    return Entrant(label, f"client.{way}", {"job": job, **options})


def _dask_frames(function: str) -> list[Entrant]:
    return [
        Entrant("Dask, threads", f"dask.{function}", {"threads": True}),
        Entrant("Dask, processes", f"dask.{function}", {"threads": False}),
    ]


def _matrix_readers(**options: Any) -> list[Entrant]:
    return [
        Entrant("mrjobs", "library.read_matrix"),
        Entrant("pandas", "frames.pandas_matrix", options),
        Entrant("Polars", "frames.polars_matrix", options),
    ]


_COUNT = "wordcount_line.py"
WORD_COUNT = ours("to_dict", _COUNT)
GROUP_BY = ours("to_table", "group_by.py")
_SPARK_RDD = Entrant("PySpark RDD", "spark.word_count")
_DASK_BAG = Entrant("Dask bag", "dask.word_count")
_PLAIN_COUNT = Entrant("plain loop", "plain.word_count")

HEADLINE = {
    "wordcount": Workload(
        "Word count, `map_line`",
        "words",
        [
            WORD_COUNT,
            _SPARK_RDD,
            _DASK_BAG,
            Entrant("Dask, hand-batched", "dask.word_count_batched"),
        ],
        [Target(3, "PySpark"), Target(2, "Dask bag"), Target(1, "Dask, hand-batched")],
    ),
    "wordcount-batch": Workload(
        "Word count, `map_batch`",
        "words",
        [
            ours("to_table", "wordcount_batch.py"),
            Entrant("Spark SQL", "spark.word_count_sql"),
            Entrant("DuckDB", "duckdb.word_count"),
            Entrant("Polars", "frames.word_count"),
        ],
        [Target(3, "Spark SQL")],
    ),
    "sessions": Workload(
        "Sessions, Python reducer",
        "events",
        [ours("to_dict", "sessions.py", shipped=True), Entrant("PySpark RDD", "spark.sessions")],
        [Target(4, "PySpark")],
    ),
    "groupby": Workload(
        "Group-by, `map_batch`",
        "events",
        [
            GROUP_BY,
            Entrant("Spark SQL", "spark.group_by"),
            *_dask_frames("group_by"),
            Entrant("DuckDB", "duckdb.group_by"),
            Entrant("Polars", "frames.group_by"),
        ],
        [Target(2, "Dask"), Target(1, "DuckDB")],
    ),
    "moments": Workload(
        "`moments` of one column",
        "events",
        [
            Entrant("mrjobs", "client.moments"),
            Entrant("Spark SQL", "spark.moments"),
            *_dask_frames("moments"),
            Entrant("DuckDB", "duckdb.moments"),
            Entrant("Polars", "frames.moments"),
        ],
        [Target(3, "Dask"), Target(2, "DuckDB")],
    ),
    "read-matrix": Workload(
        "`read_matrix`",
        "matrix",
        [*_matrix_readers(), Entrant("SystemDS", "cold.systemds_read_matrix", cold=True)],
        [Target(6, "SystemDS"), Target(1 / 1.15, ("pandas", "Polars"))],
    ),
    "small-files": Workload(
        "Word count, 5,000 small files",
        "small",
        [WORD_COUNT, Entrant("PySpark RDD", "spark.word_count_small_files"), _DASK_BAG],
        [Target(2, "Dask")],
    ),
    "tiny": Workload(
        "Tiny job", "tiny", [WORD_COUNT, _SPARK_RDD, _DASK_BAG], [Target(4, "PySpark")]
    ),
    "cold-start": Workload(
        "Cold start to a tiny result",
        "tiny",
        [
            Entrant("mrjobs run", "commands.run", {"job": _COUNT}, cold=True),
            Entrant("PySpark RDD", "cold.word_count", {"side": "spark"}, cold=True),
            Entrant("Dask bag", "cold.word_count", {"side": "dask"}, cold=True),
        ],
        [Target(4, "Dask")],
        patience=20,
    ),
}

_wide = partial(Workload, patience=3)
_NOT_SLOWER = [Target(1, ("PySpark", "Dask"))]


def _shaped(title: str, shape: str, by: str = "agg") -> Workload:
    peers = {"plain loop": "plain", "PySpark RDD": "spark", "Dask bag": "dask"}
    entrants = [
        ours("to_dict", "shaped.py", shipped=True, args={"shape": shape, "by": by}),
        *(Entrant(label, f"{side}.shaped", {"shape": shape}) for label, side in peers.items()),
    ]
    return _wide(title, "lines", entrants, _NOT_SLOWER)


def _records(title: str, kind: str) -> Workload:
    entrants = [
        ours("to_dict", "records.py"),
        Entrant("plain loop", "plain.records", {"kind": kind}),
        Entrant("PySpark RDD", "spark.records", {"kind": kind}),
    ]
    return _wide(f"`map_record`, {title}", kind, entrants, _NOT_SLOWER)


def _ways_in(title: str, name: str, size: float, bench: Bench) -> Row:
    account = {"user": f"bench-{name}", "password": secrets.token_hex()}
    bench.cluster.add_user(account["user"], scripts=True, password=account["password"])
    entrants = [
        replace(WORD_COUNT, label="Client"),
        ours("by_rest", _COUNT, "REST"),
        ours("by_pages", _COUNT, "the pages", **account),
        ours("by_command", _COUNT, "mrjobs submit"),
        Entrant("mrjobs.run", "library.run", {"job": _COUNT}),
        Entrant("mrjobs run", "commands.run", {"job": _COUNT}, cold=True),
        _PLAIN_COUNT,
    ]
    return _wide(f"Each way in, {title}", name, entrants, size=size)(bench)


def _matmul(bench: Bench) -> Row:
    right = {"right": str(bench.input("right-matrix"))}
    entrants = [
        Entrant("mrjobs", "client.matmul", right),
        Entrant("NumPy, in memory", "frames.matmul", right),
    ]
    return _wide("`matmul`, 3,000² by 200 columns", "wide-matrix", entrants)(bench)


_COMMANDS = ("--help", "jobs", "nodes", "ls DATASET", "plan wordcount DATASET")
_COMMANDS += ("status JOB", "logs JOB", "result JOB", "bad-records JOB")

WIDE = {
    "integer-keys": _shaped("Integer keys", "integer"),
    "tuple-keys": _shaped("Tuple keys", "tuple"),
    "unicode-keys": _shaped("Long Unicode keys", "unicode"),
    "distinct-keys": _shaped("All keys distinct", "distinct"),
    "hot-key": _shaped("One hot key", "hot"),
    "dict-values": _shaped("Dict values", "dict", by="fields"),
    "array-values": _shaped("Array values", "array"),
    "array-function": _shaped("Array values, function reducer", "array", by="function"),
    "function-reducer": _shaped("Function reducer", "text", by="function"),
    "combiner": _shaped("Function combiner", "text", by="combiner"),
    "csv": _records("CSV", "csv"),
    "jsonl": _records("JSON Lines", "jsonl"),
    "parquet": _records("Parquet", "parquet"),
    "gzip": _records("gzipped CSV", "gzip"),
    "quoted": _records("CSV with quoted line breaks", "quoted"),
    "large-file": _wide(
        "Group-by, one 2 GB file",
        "events",
        [GROUP_BY, _dask_frames("group_by")[0], Entrant("Polars", "frames.group_by")],
        _NOT_SLOWER,
        size=13,
    ),
    "many-files": _wide(
        "Word count, 100,000 small files",
        "small",
        [WORD_COUNT, _DASK_BAG, _PLAIN_COUNT],
        _NOT_SLOWER,
        size=20,
    ),
    "large-result": _wide(
        "10 million result rows, to a local file",
        "ids",
        [ours("to_file", "ids.py"), Entrant("Dask", "dask.ids"), Entrant("Polars", "frames.ids")],
        _NOT_SLOWER,
    ),
    "wide-matrix": _wide("`read_matrix`, 3,000 columns", "wide-matrix", _matrix_readers()),
    "sparse-matrix": _wide("`read_matrix`, 1% full", "sparse-matrix", _matrix_readers(sparse=True)),
    "blocked-matrix": _wide(
        "`matrix`: CSV to blocks on disk",
        "matrix",
        [
            Entrant("mrjobs", "client.to_blocks"),
            Entrant("Polars, to memory", "frames.polars_matrix"),
        ],
    ),
    "matmul": _matmul,
    "ways-in-small": partial(_ways_in, "tiny word count", "tiny", 1),
    "ways-in-large": partial(_ways_in, "30 MB word count", "words", 0.25),
    "commands": _wide(
        "Each command, start to finish",
        "tiny",
        [
            Entrant("python -c pass", "client.bare_python"),
            *(Entrant(f"mrjobs {c}", "client.any_command", {"words": c}) for c in _COMMANDS),
            *(
                Entrant(f"mrjobs {word} JOB", "client.command_on_job", {"word": word})
                for word in ("cancel", "retry", "delete")
            ),
        ],
        patience=0.6,
    ),
}
