"""DuckDB, in process."""

import math

import duckdb

_EVENTS = """read_csv($files, header = true, auto_detect = false,
    columns = {user: 'VARCHAR', ts: 'BIGINT', city: 'VARCHAR', amount: 'DOUBLE'})"""


def _query(sql, folder):
    return duckdb.execute(sql, {"files": f"{folder}/*"})


def word_count(folder):
    sql = """SELECT word, count(*) FROM (
        SELECT unnest(string_split(line, ' ')) AS word
        FROM read_csv($files, header = false, auto_detect = false, columns = {line: 'VARCHAR'})
    ) GROUP BY word"""
    return _query(sql, folder).to_arrow_table()


def group_by(folder):
    return _query(
        f"SELECT city, sum(amount), count(*) FROM {_EVENTS} GROUP BY city", folder
    ).to_arrow_table()


def moments(folder):
    statistics = ("count", "avg", "var_samp", "skewness", "kurtosis_pop")
    sql = f"SELECT {', '.join(f'{name}(amount)' for name in statistics)} FROM {_EVENTS}"
    n, mean, variance, sample_skewness, kurtosis = _query(sql, folder).fetchone()
    return [(n, mean, variance, sample_skewness * (n - 2) / math.sqrt(n * (n - 1)), kurtosis)]
