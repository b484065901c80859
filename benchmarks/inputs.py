"""Seeded inputs, each a folder under .bench/inputs that is made once for each size."""

import gzip
import shutil
import string
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import INPUTS

Rng = np.random.Generator
_VOCABULARY = 200_000
_WORDS_A_LINE = 10


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it in a process of its own, which takes its memory and threads with it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def prepare(name: str, scale: float) -> Path:
    folder = INPUTS / f"{name}-x{scale:g}"
    if not folder.exists():
        apart(_make, name, scale, folder)
    return folder


def _make(name: str, scale: float, folder: Path) -> None:
    draft = folder.with_name(f".{folder.name}")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    make, size = MAKERS[name]
    make(draft, np.random.default_rng(zlib.crc32(name.encode())), max(4, round(size * scale)))
    draft.rename(folder)


def _chunks(total: int, most: int) -> Iterator[int]:
    return (min(most, total - start) for start in range(0, total, most))


@cache
def _vocabulary() -> tuple[pl.Series, np.ndarray]:
    """Words by rank, and their cumulative Zipf probabilities."""
    rng, letters = np.random.default_rng(0), np.array(list(string.ascii_lowercase))
    words: dict[str, None] = {}
    while len(words) < _VOCABULARY:
        words["".join(rng.choice(letters, (4, 6, 5, 7, 4, 6)[len(words) % 6]))] = None
    weights = np.cumsum(1 / np.arange(1, _VOCABULARY + 1))
    return pl.Series(list(words)), weights / weights[-1]


def _text(rng: Rng, lines: int) -> bytes:
    words, cumulative = _vocabulary()
    ranks = np.searchsorted(cumulative, rng.random((_WORDS_A_LINE, lines)))
    frame = pl.DataFrame({str(n): words.gather(column) for n, column in enumerate(ranks)})
    return frame.write_csv(separator=" ", include_header=False).encode()


def _words(folder: Path, rng: Rng, lines: int) -> None:
    with (folder / "words.txt").open("wb") as file:
        file.writelines(_text(rng, chunk) for chunk in _chunks(lines, 200_000))


def _small_files(folder: Path, rng: Rng, files: int, lines: int = 16) -> None:
    text = _text(rng, files * lines).splitlines(keepends=True)
    for n in range(files):
        (folder / f"{n:06}.txt").write_bytes(b"".join(text[n * lines : (n + 1) * lines]))


def _events(rng: Rng, rows: int, users: int) -> pl.DataFrame:
    return pl.select(
        user=pl.format("u{}", pl.Series(rng.integers(0, users, rows))),
        ts=pl.Series(1_800_000_000 + rng.integers(0, 86_400, rows)),
        city=pl.format("c{}", pl.Series(rng.integers(0, 1000, rows))),
        amount=pl.Series(rng.gamma(2, 120, rows).round(2)),
    )


def _event_file(folder: Path, rng: Rng, rows: int) -> None:
    with (folder / "events.csv").open("wb") as file:
        for n, chunk in enumerate(_chunks(rows, 1_000_000)):
            _events(rng, chunk, users=1 + rows * 5 // 48).write_csv(file, include_header=n == 0)


def _event_parts(ending: str, parts: int, folder: Path, rng: Rng, rows: int) -> None:
    for n in range(parts):
        frame, path = _events(rng, 1 + rows // parts, 1 + rows // 10), folder / f"{n:02}.{ending}"
        match ending:
            case "txt" | "csv":
                frame.write_csv(path, include_header=ending == "csv")
            case "csv.gz":
                path.write_bytes(gzip.compress(frame.write_csv().encode(), 6, mtime=0))
            case "jsonl":
                frame.write_ndjson(path)
            case "parquet":
                frame.write_parquet(path)


def _quoted(folder: Path, rng: Rng, rows: int) -> None:
    note = pl.format('said "{}",\nthen left', "user")
    _events(rng, rows, 1 + rows // 10).with_columns(note=note).write_csv(folder / "quoted.csv")


def _ids(folder: Path, rng: Rng, rows: int) -> None:
    frame = pl.DataFrame({"id": rng.permutation(rows), "amount": rng.random(rows).round(2)})
    frame.write_parquet(folder / "ids.parquet")


def _matrix(columns: int, density: float, folder: Path, rng: Rng, rows: int) -> None:
    with (folder / "matrix.csv").open("wb") as file:
        for chunk in _chunks(rows, 4_000_000 // columns):
            cells = rng.random((chunk, columns)) * (rng.random((chunk, columns)) < density)
            digits = 6 if density == 1 else None
            frame = pl.DataFrame(cells.round(6), orient="row")
            frame.write_csv(file, include_header=False, float_precision=digits)


MAKERS: dict[str, tuple[Callable[[Path, Rng, int], None], int]] = {
    # name: (maker, its lines, rows or files at scale 1)
    "words": (_words, 1_900_000),
    "more-words": (_words, 1_900_000),
    "small": (_small_files, 5000),
    "tiny": (lambda folder, rng, _: _small_files(folder, rng, files=4, lines=13), 0),
    "events": (_event_file, 4_800_000),
    "event-parts": (partial(_event_parts, "csv", 24), 4_800_000),
    "lines": (partial(_event_parts, "txt", 4), 1_000_000),
    "csv": (partial(_event_parts, "csv", 4), 1_000_000),
    "gzip": (partial(_event_parts, "csv.gz", 4), 1_000_000),
    "jsonl": (partial(_event_parts, "jsonl", 4), 1_000_000),
    "parquet": (partial(_event_parts, "parquet", 4), 1_000_000),
    "quoted": (_quoted, 1_000_000),
    "ids": (_ids, 10_000_000),
    "matrix": (partial(_matrix, 20, 1), 1_000_000),
    "wide-matrix": (partial(_matrix, 3000, 1), 3000),
    "sparse-matrix": (partial(_matrix, 1000, 0.01), 30_000),
    "right-matrix": (lambda folder, rng, _: _matrix(200, 1, folder, rng, 3000), 0),
}
