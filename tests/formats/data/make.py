"""Writes the Parquet files beside it, which Polars cannot. Needs pyarrow, pandas and duckdb."""

from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent

days = [datetime(9999, 12, 31), None, datetime(1, 1, 1), datetime(2026, 1, 2, 3, 4, 5, 6)]
spark = {
    "at": days,
    "nested": [{"days": [day]} for day in days],
    "by_name": pa.array([[("k", day)] for day in days], pa.map_(pa.string(), pa.timestamp("us"))),
}
pq.write_table(
    pa.table(spark),
    HERE / "int96.parquet",
    use_deprecated_int96_timestamps=True,
    store_schema=False,
    row_group_size=2,
)

arrow = {
    "at": pa.array([datetime(2026, 3, 1, 12, tzinfo=UTC), None], pa.timestamp("ms", "+05:30")),
    "price": pa.array([Decimal("1.10"), None], pa.decimal128(9, 2)),
    "city": pa.array(["Köln", None]).dictionary_encode(),
}
pq.write_table(pa.table(arrow), HERE / "arrow.parquet", row_group_size=1)

rows = "select '{}'::json doc, 'infinity'::date until, [{'a': 1}] parts"
duckdb.sql(rows).write_parquet(str(HERE / "duckdb.parquet"))

spans = duckdb.sql("select 1 id, interval 3 day wait, [interval 1 day] waits, 'a' tag")
spans.write_parquet(str(HERE / "interval.parquet"), field_ids={"wait": 7})

wide = {"id": [1], "wide": pa.array([Decimal("1.5")], pa.decimal256(50, 2)), "tag": ["a"]}
pq.write_table(pa.table(wide), HERE / "wide_decimal.parquet")

frequencies = [
    "Y",
    "Y-MAR",
    "Q",
    "Q-JAN",
    "M",
    "2M",
    "W",
    "W-WED",
    "D",
    "h",
    "min",
    "s",
    "ms",
    "us",
    "ns",
]
moments = pd.to_datetime(["2026-02-14 15:09:26.535897", "1969-11-05 01:02:03.000004", None])
periods = {frequency: moments.to_period(frequency) for frequency in frequencies}
starts = {f"start of {frequency}": each.start_time for frequency, each in periods.items()}
pd.DataFrame(periods | starts).to_parquet(HERE / "periods.parquet", write_statistics=False)

from_pandas = {
    "month": pd.period_range("2026-02", periods=1, freq="M"),
    "workday": pd.period_range("2026-02-02", periods=1, freq="B"),
    "band": pd.interval_range(0, 1),
}
table = pa.table(pd.DataFrame(from_pandas))
extensions = {
    **dict(zip(table.column_names, table.columns, strict=True)),
    "months": pa.ListArray.from_arrays([0, 1], table["month"].chunk(0)),
    "at": pa.array([datetime(2026, 3, 1, 12, tzinfo=UTC)], pa.timestamp("ms", "+05:30")),
    "flag": pa.ExtensionArray.from_storage(pa.bool8(), pa.array([2], pa.int8())),
    "doc": pa.array(["{}"], pa.json_()),
    "id": pa.array([UUID("12345678-9abc-def0-1234-56789abcdef0").bytes], pa.uuid()),
}
pq.write_table(pa.table(extensions), HERE / "extensions.parquet")
