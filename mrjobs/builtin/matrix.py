"""Convert numeric CSV files to a blocked matrix.

The first round counts each split's rows, which gives every split its first row in the matrix.
The second reads the dataset again, and sends each cell to its partition. Nothing is reused
between jobs, because where a split's rows go depends on every file before it.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from mrjobs import Step, UsageError, job
from mrjobs.builtin import check_arguments
from mrjobs.errors import InputError
from mrjobs.matrix import writing
from mrjobs.matrix.inputs import Numbers
from mrjobs.matrix.layout import Layout
from mrjobs.matrix.numbers import NumberRows
from mrjobs.matrix.parts import Top, arrange, padded_shape
from mrjobs.matrix.sidecar import Sidecar


def size_argument(name: str, default: int | None) -> int | None:
    if job.args.get(name) is None:
        return default
    text = str(job.args[name])
    if not text.isdecimal() or not int(text):
        raise UsageError(f"{name} must be a whole number above 0, not {text!r}", "args")
    return int(text)


def fill_argument(default: float | None) -> float | None:
    text = str(job.args.get("fill", default))
    try:
        return None if text.lower() == "none" else float(text)
    except ValueError:
        raise UsageError(f"fill must be a number, nan or none, not {text!r}", "args") from None


check_arguments("matrix", job.args)
SIDECAR = Sidecar.parse(job.side("mtd").read_bytes(), "mtd") if "mtd" in job.sides else None
ROWS = size_argument("rows", SIDECAR.shape[0] if SIDECAR else None)
COLS = size_argument("cols", SIDECAR.shape[1] if SIDECAR else None)
FILL = fill_argument(SIDECAR.empty_cell if SIDECAR else math.nan)


def is_first_round() -> bool:
    try:
        return not job.previous
    except UsageError:
        return True


columns = Numbers(SIDECAR.completes(job.read) if SIDECAR else None, FILL, is_first_round)


def count_rows(rows: NumberRows, emit: Any) -> None:
    if not isinstance(rows, NumberRows):
        raise UsageError(f"{job.file} is part of a blocked matrix; `matrix` reads CSV")
    emit("plan", (job.split, job.file, len(rows), tuple(rows.top) if rows.first == 0 else None))


def plan(_: str, counts: Iterable[tuple[int, str, int, Any]]) -> dict[str, Any]:
    """Counts come in input order, so running totals say where each split and each file begins."""
    tops: dict[str, Top] = {}
    heights = Counter[str]()
    before: dict[int, int] = {}  # For each split, the rows above it in its file.
    for split, path, count, top in counts:
        if path not in tops:
            tops[path] = Top(*top)
        before.setdefault(split, heights[path])
        heights[path] += count
    width, names, parts = arrange(tops.values())
    files, height = {}, 0
    for path, part in parts.items():
        header_rows = int(part.has_header and tops[path].doubtful)
        files[path] = (height, header_rows, part.order)
        height += heights[path] - header_rows
    if not height:
        raise InputError("there are no rows of numbers in the dataset")
    shape, warning = padded_shape((height, width), ROWS, COLS, "the dataset")
    if warning:
        job.log(f"warning: {warning}")
    if names is not None:
        names += ("",) * (shape[1] - width)
    places = {"height": height, "files": files, "before": before}
    return {"rows": shape[0], "cols": shape[1], "names": names, **places}


def place_rows(rows: NumberRows, emit: Any) -> None:
    planned = job.previous["plan"]
    if not len(rows):
        return
    file_start, header_rows, order = planned["files"][job.file]
    first = planned["before"][job.split] + rows.first - header_rows
    cells = rows.to_numpy(skip=max(-first, 0))
    if not len(cells):
        return
    height, width = cells.shape
    row = file_start + max(first, 0)
    layout = Layout.plan(planned["rows"], planned["cols"], job.args.get("partition") or "rows")
    pairs = [
        writing.scatter(layout, row, 0, cells if order is None else cells[:, order]),
        writing.scatter_zeros(layout, range(row, row + height), range(width, layout.cols)),
    ]
    if row + height == planned["height"]:
        padding = range(row + height, layout.rows)
        pairs.append(writing.scatter_zeros(layout, padding, range(layout.cols)))
    if row == 0 and planned["names"]:
        pairs.append(writing.scatter_names(layout, planned["names"]))
    for key, patch in chain(*pairs):
        emit(key, patch)


def write(key: writing.Key, patches: Iterable[bytes]) -> Iterator[None]:
    writing.gather(key, patches, job.output_file)
    yield from ()


steps = [Step(map_batch=count_rows, reducer=plan), Step(map_batch=place_rows, reducer=write)]
