"""The readers under the real scheduler, which confirms splits and makes line numbers absolute."""

import pytest

import mrjobs

SCRIPT = """
from mrjobs import job

columns = {"id": int}

def map_record(record, emit):
    emit(job.file.rpartition("/")[2], record["id"])

reducer = None
"""
QUOTED = 'id,t\n1,"p\n7,q\n8,r"\n2,s\n'


@pytest.fixture
def run(tmp_path):
    def run(files, **options):
        (tmp_path / "job.py").write_text(SCRIPT)
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return mrjobs.run(tmp_path / "job.py", tmp_path / "*.csv", slots=1, **options)

    return run


@pytest.mark.parametrize("split_size", [1, 9])
def test_each_record_comes_once_with_its_own_file(run, split_size):
    files = {"a.csv": "", "b.csv": "id\n", "c.csv": "id\n5", "d.csv": "id\n7\n", "e.csv": QUOTED}
    expected = [("c.csv", 5), ("d.csv", 7), ("e.csv", 1), ("e.csv", 2)]
    assert list(run(files, split_size=split_size)) == expected


@pytest.mark.parametrize("split_size", [1, 9])
def test_faults_carry_their_true_line(run, split_size):
    files = {"a.csv": QUOTED + "\n3\nx,y\n"}
    with pytest.raises(mrjobs.JobFailed) as caught:
        run(files, split_size=split_size)
    assert (caught.value.failure.line, caught.value.failure.record) == (7, "3")
    result = run(files, split_size=split_size, max_bad_records=2)
    assert sorted(bad.line for bad in result.summary.bad_records) == [7, 8]
    assert len(result) == 2
