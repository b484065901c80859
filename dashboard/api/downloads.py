"""Sending files whose size is not known beforehand."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

from mrjobs.blocks import in_blocks
from mrjobs.limits import KB
from mrjobs.text import inert

TEXT = "text/plain; charset=utf-8"
BINARY = "application/octet-stream"
MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/jsonl",
    "parquet": "application/vnd.apache.parquet",
    "packed": BINARY,
}
_BLOCK_BYTES = 256 * KB


def send(chunks: Iterable[bytes], media_type: str, save_as: str = "") -> HttpResponseBase:
    """A short file goes whole. A long one streams, but an early error is still a plain refusal."""
    blocks = in_blocks(chunks, _BLOCK_BYTES)
    first = next(blocks, b"")
    response: HttpResponseBase
    if len(first) < _BLOCK_BYTES:
        response = HttpResponse(first, content_type=media_type)
    else:
        response = StreamingHttpResponse(chain([first], blocks), content_type=media_type)
    if save_as:
        response["Content-Disposition"] = content_disposition_header(True, save_as) or ""
    return response


def csv_lines(rows: Iterable[Sequence[object]], *, exact: bool) -> Iterator[bytes]:
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(
            inert(cell) if isinstance(cell, str) and not exact else cell for cell in row
        )
        yield line.getvalue().encode()
