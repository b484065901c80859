"""Count each word, as `str.split()` finds them."""

from typing import Any

import polars as pl

from mrjobs import UsageError, agg, job

LOWER = str(job.args.get("lower")).lower() == "true"
# Polars splits quickly only at one given character, so any other white space becomes that first.
OTHER_SPACE = r"[\s\x1c-\x1f&&[^ ]]"
FEW_LINES = 200  # For so few, Python is done before Polars has started.

read_as_text = True
reuse = True
reducer = agg.sum


def map_batch(frame: pl.DataFrame, emit: Any) -> None:
    if frame.columns != ["line"]:
        raise UsageError(f"wordcount reads text, but {job.file} is not a text file")
    lines = frame.to_series()
    if LOWER:
        lines = lines.str.to_lowercase()
    if len(lines) < FEW_LINES:
        for word in " ".join(lines.to_list()).split():
            emit(word, 1)
        return
    if lines.str.contains(OTHER_SPACE).any():
        lines = lines.str.replace_all(OTHER_SPACE, " ")
    words = lines.str.split(" ").explode().to_frame("word")
    emit.frame(words.filter(pl.col("word") != ""), key="word", value=pl.lit(1, pl.Int64))
