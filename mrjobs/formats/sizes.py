"""How much input goes into one batch. No result depends on these."""

from mrjobs.limits import KB, MB

# Python objects are quickest while a batch of them fits the processor's cache.
LINE_BYTES = 128 * KB
RECORD_BYTES = 256 * KB
JSON_FRAME_BYTES = 512 * KB
# A call into Polars costs about 0.3 ms before it reads a byte. So frames are large,
# and input smaller than SMALL_BYTES is parsed sooner without it.
FRAME_BYTES = 8 * MB
SMALL_BYTES = 8 * KB
# It costs 9 µs more for each column, so the chunks of a very wide file are larger.
BYTES_PER_COLUMN = 4 * KB
# Each slice of a Parquet file costs a parse of its footer.
PARQUET_BYTES = 32 * MB
PARQUET_RECORD_ROWS = 8192
