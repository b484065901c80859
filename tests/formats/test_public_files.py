"""csv-spectrum and some real files give the answers stated with them."""

import json
from collections import Counter
from datetime import date

import pytest

from tests.formats.splits import items, read_file
from tests.support.public import public_file

splits = pytest.mark.parametrize("split", [None, 997, 20_000])


def read(name, form, split, **options):
    reading = read_file(
        public_file(f"real/{name}").read_bytes(), name, form, split=split, **options
    )
    assert reading.error is None
    return reading.items


@pytest.mark.usefixtures("either_parser")
def test_csv_spectrum():
    paths = sorted(public_file("csv-spectrum/csvs").glob("*.csv"))
    assert len(paths) == 11
    for path in paths:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_bytes())
        assert items(path.read_bytes()) == expected, path.name


@splits
def test_alice(split):
    lines = read("alice.txt", "lines", split)
    words = Counter(word for line in lines for word in line.split())
    assert (len(lines), words.total(), len(words), words["the"]) == (3736, 29_465, 6018, 1664)


@splits
def test_penguins(split):
    rows = read("penguins.csv", "frames", split, columns={"species": str, "body_mass_g": int})
    masses = [row["body_mass_g"] for row in rows if row["body_mass_g"] is not None]
    assert Counter(row["species"] for row in rows) == {
        "Adelie": 152,
        "Gentoo": 124,
        "Chinstrap": 68,
    }
    assert (len(masses), sum(masses)) == (342, 1_437_000)


@splits
def test_raw_penguins(split):
    columns = {"body mass (g)": float, "date egg": date, "stage": str}
    rows = read("penguins_raw.csv", "records", split, columns=columns)
    assert (len(rows), sum(row["body mass (g)"] or 0 for row in rows)) == (344, 1_437_000)
    assert list(rows[0].values()) == [3750, date(2007, 11, 11), "Adult, 1 Egg Stage"]


@splits
def test_banking(split):
    rows = read("banking77_test.csv", "records", split)
    assert list(Counter(row["category"] for row in rows).values()) == [40] * 77
    assert sum("\n" in row["text"] for row in rows) == 3


@pytest.mark.parametrize("form", ["records", "frames"])
def test_gsm8k(form):
    name = "gsm8k_train_500.jsonl"
    expected = list(map(json.loads, public_file(f"real/{name}").read_bytes().splitlines()))
    assert read(name, form, 30_000) == expected
