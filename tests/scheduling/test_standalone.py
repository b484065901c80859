"""Paths that only `mrjobs.run` accepts, and that the survey must take as they are."""

import mrjobs

LOOK_UP = """
from mrjobs import job

def map_line(line, emit):
    emit(line, job.side("table").read_text())

reducer = None
"""


def test_a_side_input_above_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "table.txt").write_text("found")
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "job.py").write_text(LOOK_UP)
    (tmp_path / "work" / "in.txt").write_text("key\n")
    monkeypatch.chdir(tmp_path / "work")
    result = mrjobs.run("job.py", "in.txt", sides={"table": "../table.txt"}, debug=True)
    assert result.to_dict() == {"key": "found"}
