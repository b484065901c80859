import bz2
import gzip
import io
import lzma
import random
import sys
import tracemalloc

import pytest

from mrjobs import limits
from mrjobs.errors import InputError
from tests.formats.splits import open_reader, read_file

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
every_kind = pytest.mark.parametrize(("extension", "pack"), PACKERS.items())


@every_kind
def test_members_are_one_stream(extension, pack):
    data = pack(b"a\nb") + pack(b"") + pack(b"c\nd\n")
    assert read_file(data, f"t.{extension}", "lines").items == ["a", "bc", "d"]


@every_kind
def test_a_file_cut_anywhere_is_an_error_that_is_never_set_aside(extension, pack):
    data = pack(random.Random(1).randbytes(60).hex("\n", 4).encode())
    for size in range(1, len(data)):
        error = read_file(data[:size], f"t.{extension}", "lines", lenient=True).error
        assert error is not None, size
        assert error.path == f"t.{extension}"


@every_kind
def test_data_that_is_not_what_its_name_says(extension, pack):
    assert (
        "not valid"
        in read_file(b"plain text, not packed\n", f"t.{extension}", "lines").error.message
    )
    assert read_file(b"", f"t.{extension}", "lines").outcome() == read_file(b"").outcome()


def test_a_damaged_checksum():
    data = bytearray(gzip.compress(b"a\nb\n"))
    data[-6] ^= 1
    assert "not valid gzip" in read_file(bytes(data), "t.gz", "lines").error.message


@every_kind
def test_every_format_may_be_compressed(extension, pack):
    expected = [{"a": 1}]
    for name, data in {"csv": b"\xef\xbb\xbfa\n1\n", "jsonl": b'{"a": 1}\n'}.items():
        assert read_file(pack(data), f"t.{name}.{extension}", columns={"a": int}).items == expected
    wide = pack("a\n1\n".encode("utf-16"))
    assert read_file(wide, f"t.csv.{extension}", encoding="utf-16").items == [{"a": "1"}]


def test_a_member_added_since_the_listing_is_not_read():
    first = gzip.compress(b"1\n")
    reading = read_file(first + gzip.compress(b"2\n"), "t.gz", "lines", listed=len(first))
    assert (reading.items, reading.error) == (["1"], None)


def peak_memory(read):
    tracemalloc.start()
    try:
        return read(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_half_a_gigabyte_of_lines_is_streamed():
    data = zstd.compress((b"x" * 65535 + b"\n") * 256) * 32
    reader = open_reader(io.BytesIO(data), "t.zst", len(data))
    count, peak = peak_memory(lambda: sum(len(batch.data) for batch in reader.lines()))
    assert count == 256 * 32
    assert peak < 48 * limits.MB


@pytest.mark.parametrize("name", ["t.txt.gz", "t.csv.gz", "t.jsonl.gz"])
def test_a_line_of_gigabytes_is_refused(name):
    data = gzip.compress(b'{"a":1}\n') + gzip.compress(b"x" * 4 * limits.MB, 1) * 1024
    reader = open_reader(io.BytesIO(data), name, len(data), on_bad=print)

    def read():
        with pytest.raises(InputError, match="longer than the limit of 64 MB") as caught:
            list(reader.frames())
        return caught.value

    error, peak = peak_memory(read)
    assert error.line == 2
    assert peak < 3 * limits.RECORD_BYTES


def test_millions_of_columns_are_refused():
    error = read_file(gzip.compress(b"a," * limits.CSV_COLUMNS + b"a\n"), "t.csv.gz").error
    assert error.line == 1
    assert "more cells than the limit" in error.message


def test_a_quote_that_is_never_closed_does_not_hold_the_file(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", limits.MB)
    error = read_file(b'a,b\n1,2\n3,"x\n' + (b"4," + b"y" * 100 + b"\n") * 20_000).error
    assert error.line == 3
    assert "never closed" in error.message


@pytest.mark.parametrize("name", ["access.log.1", "t.csv", "t.jsonl"])
def test_compression_that_the_name_does_not_tell(name):
    form = "lines" if "log" in name else "records"
    reading = read_file(gzip.compress(b"a\n1\n"), name, form, lenient=True, encoding="latin-1")
    assert "gzip data; end its name in .gz" in reading.error.message
    assert "zip archive" in read_file(b"PK\x03\x04\x14\0", name, form).error.message
