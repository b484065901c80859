"""PySpark in local mode, on every core."""

from functools import cache
from operator import add

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

from benchmarks.jobs.shared import SHAPES, adder, summarise_sessions
from benchmarks.sides import CORES

_EVENTS = "user STRING, ts LONG, city STRING, amount DOUBLE"


@cache
def _spark():
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": CORES,
        "spark.sql.execution.arrow.pyspark.enabled": "true",
    }
    return SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate()


def _lines(folder):
    return _spark().sparkContext.textFile(str(folder)).coalesce(2 * CORES)


def _count_words(lines):
    return lines.flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add, CORES).collect()


def word_count(folder):
    return _count_words(_lines(folder))


def word_count_small_files(folder):
    """The DataFrame reader packs small files into a few partitions, and lists them faster."""
    return _count_words(_spark().read.text(str(folder)).rdd.map(lambda row: row[0]))


def word_count_sql(folder):
    words = _spark().read.text(str(folder)).select(f.explode(f.split("value", " ")).alias("word"))
    return words.groupBy("word").count().toArrow()


def sessions(folder):
    def events(lines):
        for line in lines:
            user, ts, _, amount = line.split(",")
            if user != "user":
                yield user, (int(ts), float(amount))

    by_user = _lines(folder).mapPartitions(events).groupByKey()
    return by_user.mapValues(summarise_sessions).collect()


def _events(folder):
    return _spark().read.csv(str(folder), schema=_EVENTS, header=True)


def group_by(folder):
    return _events(folder).groupBy("city").agg(f.sum("amount"), f.count("*")).toArrow()


def moments(folder):
    statistics = (f.count, f.mean, f.variance, f.skewness, f.kurtosis)
    return _events(folder).agg(*(statistic("amount") for statistic in statistics)).collect()


def shaped(folder, shape):
    def pairs(lines):
        pair = SHAPES[shape]
        return (pair(*line.split(",")) for line in lines)

    return _lines(folder).mapPartitions(pairs).reduceByKey(adder(shape), CORES).collect()


def records(folder, kind):
    reader = _spark().read.schema(_EVENTS + ", note STRING" * (kind == "quoted"))
    reader = reader.options(header=True, multiLine=kind == "quoted", escape='"')
    table = reader.load(str(folder), {"jsonl": "json", "parquet": "parquet"}.get(kind, "csv"))
    rows = table.select("city", "amount").rdd
    return rows.map(lambda row: (row["city"], row["amount"])).reduceByKey(add, CORES).collect()
