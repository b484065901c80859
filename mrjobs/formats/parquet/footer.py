"""A footer without the parts that make Polars panic. No edit changes its length."""

import base64
import re
from contextlib import suppress

import polars as pl

MAGIC = b"PAR1"
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)

_ARROW_KEY = b"\x0cARROW:schema"  # As Thrift writes it, after its length.
_ARROW_SCHEMA = re.compile(_ARROW_KEY + rb"\x18[\x80-\xff]*[\x00-\x7f]([A-Za-z0-9+/]*=*)")
_OFFSET_ZONE = re.compile(rb"[\x05\x06]\0\0\0([+-]\d\d:?\d\d)\0")  # A FlatBuffers string.
_UTC = b"\x03\0\0\0UTC"

# A schema element of 12 fixed bytes, up to the length of its name.
_TWELVE_BYTES = re.compile(rb"\x15\x0e\x15\x18\x15[\x00\x02\x04]\x18([\x00-\x7f])")
# After the name, converted_type = INTERVAL becomes scale = 0. The element ends there, or has an id.
_NOT_INTERVAL = {b"\x25\x2a\x00": b"\x35\x00\x00", b"\x25\x2a\x35": b"\x35\x00\x25"}


def read_schema(footer: bytes) -> tuple[dict[str, pl.DataType], bytes]:
    """The columns, and the footer under which Polars can read them.

    Arrow adds a schema of its own, which may hold what Polars refuses, such as a very wide decimal.
    It is then hidden, which leaves Parquet's own schema of the same stored values.
    """
    footer = _intervals_as_bytes(footer)
    if arrow := _ARROW_SCHEMA.search(footer):
        with suppress(ValueError, *POLARS_ERRORS):
            mended = _OFFSET_ZONE.sub(_known_zone, base64.b64decode(arrow[1]))
            footer = footer.replace(arrow[1], base64.b64encode(mended))
            return pl.read_parquet_schema(MAGIC + footer), footer
        footer = footer.replace(_ARROW_KEY, _ARROW_KEY.lower())
    return pl.read_parquet_schema(MAGIC + footer), footer


def _known_zone(zone: re.Match[bytes]) -> bytes:
    """UTC for a zone that Polars lacks, such as +05:30. Its panic would be printed, if caught."""
    try:
        pl.Series(dtype=pl.Datetime("us")).dt.replace_time_zone(zone[1].decode())
    except POLARS_ERRORS:
        return _UTC.ljust(len(zone[0]), b"\0")
    return zone[0]


def _intervals_as_bytes(footer: bytes) -> bytes:
    """So that the columns beside an interval can be read."""
    for element in _TWELVE_BYTES.finditer(footer):
        start = element.end() + ord(element[1])
        if plain := _NOT_INTERVAL.get(footer[start : start + 3]):
            footer = footer[:start] + plain + footer[start + 3 :]
    return footer
