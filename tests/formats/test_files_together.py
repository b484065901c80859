"""Jobs over several files, where what is true of each file's top must hold for all of them."""

import pytest

import mrjobs

TOTALS = """
from mrjobs import agg

def map_record(record, emit):
    for name, cell in record.items():
        emit(name, int(cell))

reducer = agg.sum
"""


@pytest.mark.parametrize("split_size", [1, None])
@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (['\ufeff"id",v\n1,2\n'] * 2, {"id": 2, "v": 4}),
        (["a,b\n1,100\n", "b,a\n200,2\n"], {"a": 3, "b": 300}),
    ],
)
def test_each_file_has_its_own_mark_and_header(tmp_path, texts, expected, split_size):
    (tmp_path / "job.py").write_text(TOTALS)
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.csv").write_text(text, encoding="utf-8")
    result = mrjobs.run(tmp_path / "job.py", tmp_path / "*.csv", slots=1, split_size=split_size)
    assert result.to_dict() == expected
