"""Seeded random files, against Python's `csv` module and against our own two parsers."""

import csv
import io
import random
from datetime import date, datetime

import pytest

from mrjobs.formats import sizes
from mrjobs.formats.delimited.bulk import BulkParser
from tests.formats.splits import read_file

FRAGMENTS = ["a", "7", "é", " ", ",", ";", '"', '""', "\n", "\r\n", "\r", "x^", "\u2028", "w" * 40]
CELLS = {
    str: ["a", "", " b", '"c,d"', '"e\nf"', '"""g"""', "NA", '5"', '"h"i', "\t", '"', '""'],
    int: ["1", "-20", "", " 3", '"4"', "NA", "5 ", "6.0", "1.234", str(2**63), "x", "-9"],
    float: ["1.5", "2", "", "1e3", "nan", "NA", "null", '"1,5"', "1.234", "-9", " -9", "1_0"],
    bool: ["true", "No", "", "1", "NA", "maybe"],
    date: ["2026-03-14", "", "13/04/2026", "4 Mar 2026", "03/04/2026", "2026-02-30"],
    datetime: ["2026-03-14 15:09:26", "2026-03-14T15:09:26.5Z", "", "14/03/2026 01:02", "NA",
               "2026-3-4 5:09:26", "2026-03-14 24:00:00", "2026-02-30 00:00:00"],
}  # fmt: skip
OPTIONS = [{}, {}, {}, {"na": ("-9", "NA")}, {"decimal": ","}, {"date_format": "%d/%m/%Y %H:%M"}]


def use_sizes(monkeypatch, *, small, chunk):
    monkeypatch.setattr(sizes, "SMALL_BYTES", small)
    monkeypatch.setattr(sizes, "BYTES_PER_COLUMN", 0)
    monkeypatch.setattr(sizes, "RECORD_BYTES", chunk)
    monkeypatch.setattr(sizes, "FRAME_BYTES", chunk)


@pytest.mark.parametrize("seed", range(2))
def test_records_are_those_of_the_csv_module(seed, monkeypatch):
    rng = random.Random(seed)
    for _ in range(40):
        separator, width = rng.choice(",;\t|"), rng.randint(2, 4)
        fragments = rng.sample(FRAGMENTS, rng.randint(1, 6))
        text = io.StringIO(newline="")
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(text, delimiter=separator, quoting=quoting)
        writer.writerow([f"c{place}" for place in range(width)])
        for _ in range(rng.randint(0, 25)):
            row = ["".join(rng.choices(fragments, k=rng.randint(0, 4))) for _ in range(width)]
            row[rng.randrange(width)] += "z"  # We skip rows of empty cells, and `csv` does not.
            writer.writerow(row)
        content = text.getvalue().replace("z\r\n", rng.choice(["z\r\n", "z\n"]))
        content = content.removesuffix(rng.choice(["", "\r\n"]))
        expected = list(csv.DictReader(io.StringIO(content, newline=""), delimiter=separator))
        data = content.encode()
        for small, split in [(10**9, rng.randint(1, 30)), (0, rng.randint(30, 300)), (0, None)]:
            use_sizes(monkeypatch, small=small, chunk=rng.choice([70, 10**6]))
            reading = read_file(data, form=rng.choice(["records", "frames"]), split=split)
            assert (reading.items, reading.error) == (expected, None), (data, split)


def untidy_file(rng):
    kinds = rng.choices(list(CELLS), k=rng.randint(1, 4))
    pools = [CELLS[kind][: rng.randint(2, len(CELLS[kind]))] for kind in kinds]
    separator, end = rng.choice([",", ";", ", "]), rng.choice(["\n", "\r\n", "\n", ",\n"])
    end = end.replace(",", separator)
    lines = [separator.join(f"c{place}" for place in range(len(kinds)))]
    mess = rng.choice([0, 0.15])
    for _ in range(rng.randint(1, 20)):
        cells = [rng.choice(pool) for pool in pools]
        if rng.random() < mess:
            cells = rng.choice([cells[1:], [*cells, "1"], [], [" "], [""] * len(cells)])
        lines.append(separator.join(cells))
    places = rng.sample(range(len(kinds)), rng.randint(1, len(kinds)))
    data = (end.join(lines) + rng.choice(["", end])).encode()
    return data, {f"c{place}": kinds[place] for place in places}


@pytest.mark.parametrize("seed", range(2))
def test_polars_gives_what_python_gives_or_stands_aside(seed, monkeypatch):
    rng = random.Random(seed)
    accepted = []
    parse = BulkParser.parse

    def watched(self, data):
        parsed = parse(self, data)
        accepted.append(parsed is not None)
        return parsed

    monkeypatch.setattr(BulkParser, "parse", watched)
    for _ in range(80):
        data, columns = untidy_file(rng)
        options = {"columns": columns, "lenient": rng.random() < 0.8, **rng.choice(OPTIONS)}
        use_sizes(monkeypatch, small=10**9, chunk=10**6)
        expected = read_file(data, **options).outcome()
        for split, chunk in [(None, 10**6), (None, 60), (rng.randint(20, 90), 10**6)]:
            use_sizes(monkeypatch, small=0, chunk=chunk)
            found = read_file(data, form="frames", split=split, **options).outcome()
            assert found == expected, (data, options, split, chunk)
    assert sum(accepted) > len(accepted) / 4


@pytest.mark.parametrize(
    "odd", ["", " ", "\t", ",,", "x", "x,1", "x,1,2,3", "x,1\nx,1,2,3", "x,1,"]
)
@pytest.mark.parametrize("end", ["\n", ""])
def test_one_odd_line_among_plain_rows_is_noticed_wherever_it_is(odd, end, monkeypatch):
    """Plain chunks are vouched for by a count of separators, which such lines could balance."""
    options = {"columns": {"c": int}, "lenient": True}
    for place in range(7):
        lines = ["a,b,c", *["x,1,2"] * place, odd, *["x,1,2"] * (6 - place), "x,1,bad"]
        for kept in (lines, lines[:-1]):
            data = ("\n".join(kept) + end).encode()
            use_sizes(monkeypatch, small=10**9, chunk=10**6)
            expected = read_file(data, **options).outcome()
            for chunk in (1, 13, 14, 20, 10**6):
                use_sizes(monkeypatch, small=0, chunk=chunk)
                assert read_file(data, form="frames", **options).outcome() == expected, (
                    data,
                    chunk,
                )
