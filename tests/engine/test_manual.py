"""The scripts in the manual give what it says."""

import re
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs" / "writing-jobs.md"
WORDS, SALES, JOIN, TOP = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)


def test_word_count_and_its_top_ten(make):
    assert make(WORDS, "a b a").run().to_dict() == {"a": 2, "b": 1}
    assert make(TOP, "a b a").run().to_dict() == {"top": [(2, "a"), (1, "b")]}


def test_sales_by_city_and_year(make):
    result = make(SALES, {"s.csv": "city,year,amount\nOslo,2026,0\nOslo,2026,20\n"}).run()
    row = {"city": "Oslo", "year": 2026, "total": 20, "sales": 2, "p95": 19}
    assert result.to_polars().to_dicts() == [row]


def test_join(make):
    files = {"users/u.csv": "id,name\n1,a\n", "orders/o.csv": "id,total\n1,5\n2,6\n"}
    result = make(JOIN, files, input_names=("users", "orders")).run()
    assert list(result) == [(1, {"name": "a", "total": 5})]
