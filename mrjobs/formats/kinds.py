"""What a file's name and the read options say about its format, before any of it is read."""

import codecs
from functools import cache
from typing import Literal

from mrjobs.protocol.spec import Format, ReadOptions
from mrjobs.protocol.work import MapForm

Compression = Literal["gzip", "bzip2", "xz", "zstd"]

_COMPRESSIONS: dict[str, Compression] = {
    "gz": "gzip",
    "gzip": "gzip",
    "bz2": "bzip2",
    "xz": "xz",
    "zst": "zstd",
    "zstd": "zstd",
}
_FORMATS: dict[str, Format] = {
    "csv": "csv",
    "tsv": "tsv",
    "tab": "tsv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "jsonl",
    "parquet": "parquet",
    "pq": "parquet",
}
# In these a line feed byte is always a line feed, and a line decodes without those before it.
_LINE_SAFE_ENCODINGS = ("utf-8", "ascii", "iso8859-", "cp125", "cp437", "cp85", "koi8-", "mac-")


def compression_of(path: str) -> Compression | None:
    return _COMPRESSIONS.get(_extension(path))


def is_compressed(path: str) -> bool:
    return compression_of(path) is not None


def format_of(path: str, read: ReadOptions) -> Format:
    if read.format:
        return read.format
    if is_compressed(path):
        path = path.rpartition(".")[0]
    return _FORMATS.get(_extension(path), "text")


def is_splittable(path: str, read: ReadOptions, form: MapForm) -> bool:
    """Whether reading may start in the middle of the file."""
    if form == "mapper" or is_compressed(path):
        return False
    return format_of(path, read) == "parquet" or is_line_safe(read.encoding)


@cache
def is_line_safe(encoding: str) -> bool:
    """Whether text in this encoding can be cut into lines before it is decoded."""
    return codecs.lookup(encoding).name.startswith(_LINE_SAFE_ENCODINGS)


@cache
def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf-8")


def is_blocked_matrix(path: str) -> bool:
    return _extension(path) in ("mrblocks", "mrmatrix")


def _extension(path: str) -> str:
    _, dot, extension = path.rpartition(".")
    return extension.lower() if dot else ""
