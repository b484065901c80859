import subprocess
import sys
from pathlib import Path

import pytest

from mrjobs.formats.kinds import format_of, is_splittable
from mrjobs.protocol.spec import ReadOptions
from tests.formats.splits import (
    CountingFile,
    at_every_split,
    error_of,
    items,
    open_reader,
    read_file,
)

BOM = b"\xef\xbb\xbf"


def lines(data, **options):
    found = items(data, "t.txt", "lines", **options)
    assert items(data, "t.txt", "frames", **options) == [{"line": line} for line in found]
    return found


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"aa\r\nb\r\n\r\ncc", ["aa", "b", "", "cc"]),
        (b"", []),
        (b"\n\n", ["", ""]),
        (BOM, []),
        (BOM + b"a\n" + BOM + b"b\n", ["a", "\ufeffb"]),
        (b"a\rb\r\r\nc\r", ["a\rb\r", "c\r"]),
        ("a\u2028b\x85c\x0cd\n", ["a\u2028b\x85c\x0cd"]),
        (b"x^2\nx\x01\n", ["x^2", "x\x01"]),  # Both begin as zlib data does.
    ],
)
def test_lines_end_at_lf_or_crlf_only(data, expected):
    assert lines(data) == expected


def test_text_never_needs_a_second_run():
    data = BOM + b"title\nfirst line\r\n\nlast"
    for split in range(1, len(data)):
        assert read_file(data, "t.txt", "lines", split=split).reruns == 0
        assert read_file(data, "t.txt", "lines", split=split, skip_rows=2).reruns == 0


def test_skipped_lines_still_count_in_line_numbers():
    data = "title\n# note\nname\na\n# note\nb\n"
    reading = at_every_split(data, "t.txt", "lines", skip_rows=1, header=True, comment="#")
    assert (reading.items, reading.lines) == (["a", "b"], [4, 6])


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_another_encoding_is_refused_until_it_is_named(encoding):
    data = "plain\nKöln €\n".encode(encoding)
    assert "--read encoding=" in error_of(data, "t.txt", "lines").message
    assert "--read encoding=" in error_of(data, "t.txt", "frames").message
    assert lines(data, encoding=encoding) == ["plain", "Köln €"]


def test_utf16_is_not_set_aside_a_line_at_a_time():
    assert error_of("a\nb\n".encode("utf-16"), "t.txt", "lines", lenient=True).line == 0


def test_bytes_that_do_not_fit_a_named_encoding():
    data = "a\nb\n".encode("utf-16")[:-1]
    assert "not valid utf-16" in error_of(data, "t.txt", "lines", encoding="utf-16").message


@pytest.mark.usefixtures("either_parser")
def test_a_line_that_does_not_decode():
    data = b"a\nb\xffc\nd\n"
    error = error_of(data, "t.txt", "lines")
    assert (error.line, error.record) == (2, "b\\xffc")
    assert lines(data, errors="replace") == ["a", "b\ufffdc", "d"]
    reading = at_every_split(data, "t.txt", "frames", lenient=True)
    assert (reading.lines, [bad.line for bad in reading.bad]) == ([1, 3], [2])


def test_growth_is_ignored_beyond_finishing_the_last_line():
    assert lines(b"1\n2\n4\n", listed=4) == ["1", "2"]
    assert lines(b"1\n23\n4\n", listed=3) == ["1", "23"]
    assert lines(b"1\n", listed=0) == []
    assert lines("1\n23\n4\n".encode("utf-16"), listed=8, encoding="utf-16") == ["1", "23"]
    assert items(b'a\n"1\n2"\n3\n', listed=5) == [{"a": "1\n2"}]
    assert items(b"a\n1\n", listed=2) == []


def test_a_truncated_file_is_an_error():
    assert "shorter" in error_of(b"1\n", "t.txt", "lines", listed=4).message


@pytest.mark.parametrize("form", ["lines", "frames"])
def test_a_large_local_file(tmp_path, form):
    expected = [f"{n} " + "x" * (9000 if n % 3 else 50) for n in range(1800)]
    path = tmp_path / "t.txt"
    size = path.write_bytes("\n".join(expected).encode())
    found = []
    with path.open("rb") as file:
        for start, end in ((0, size // 2), (size // 2, size)):
            for batch in getattr(open_reader(file, "t.txt", size, start, end), form)():
                found += batch.data if form == "lines" else batch.data["line"].to_list()
    assert found == expected


@pytest.mark.parametrize("form", ["lines", "records", "frames"])
def test_a_split_fetches_little_but_itself_in_few_reads(form):
    data = b"a,b\n" + (b"1," + b"x" * 97 + b"\n") * 100_000
    file = CountingFile(data)
    reader = open_reader(file, "t.csv", len(data), 4_000_000, 7_000_000)
    assert sum(len(batch.data) for batch in getattr(reader, form)()) == 30_000
    assert file.fetched < 3_400_000
    assert file.reads <= 5


def test_plain_text_has_no_records():
    assert "--read format=" in error_of("a,b\n", "part-0").message
    assert "--read format=" in error_of("a,b\n", "part-0", "frames", columns={"a": int}).message
    assert items("a,b\n1,2\n", "part-0", format="csv") == [{"a": "1", "b": "2"}]
    assert "map_batch" in error_of("abc", "part-0.mrblocks", "lines").message


def test_names_give_formats():
    read = ReadOptions()
    names = ["a.CSV", "a.tsv.gz", "a.ndjson.zst", "a.gz.parquet", "a.csv/log", "csv", "a.csv.1"]
    expected = ["csv", "tsv", "jsonl", "parquet", "text", "text", "text"]
    assert [format_of(name, read) for name in names] == expected
    assert is_splittable("a.csv", ReadOptions(encoding="latin-1"), "map_record")
    assert not is_splittable("a.csv", ReadOptions(encoding="utf-16"), "map_record")
    assert not is_splittable("a.csv.gz", read, "map_record")
    assert not is_splittable("a.csv", read, "mapper")


def test_small_files_are_read_without_loading_polars():
    script = (
        "import sys; from tests.formats.splits import read_file;"
        "assert read_file(b'a\\n1\\n', columns={'a': int}).items == [{'a': 1}];"
        "assert not {'polars', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
