"""`mrjobs.run`, with real runner processes."""

import subprocess
import sys
import textwrap

import psutil
import pytest

import mrjobs

COUNT_WORDS = """
    from mrjobs import agg, job

    def map_line(line, emit):
        job.count("lines")
        for word in line.split():
            emit(word, 1 // (word != "boom"))

    reducer = agg.sum
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    (tmp_path / "scratch").mkdir()
    (tmp_path / "job.py").write_text(textwrap.dedent(COUNT_WORDS))
    (tmp_path / "a.txt").write_text("b a\n" * 20)
    (tmp_path / "b.txt").write_text("c a\nboom\n")
    return tmp_path


def test_it_leaves_no_process_and_no_file_behind(here):
    before = set(psutil.Process().children(recursive=True))
    result = mrjobs.run("job.py", "a.txt", split_size=7, reducers=3)
    assert result.to_dict() == {"a": 20, "b": 20}
    assert result.summary.counters == {"lines": 20}
    assert set(psutil.Process().children(recursive=True)) <= before
    del result
    assert list((here / "scratch").iterdir()) == []


def test_a_failure_names_the_true_line_of_a_later_split(here):
    with pytest.raises(mrjobs.JobFailed, match="ZeroDivisionError") as failed:
        mrjobs.run("job.py", "*.txt", split_size=3)
    failure = failed.value.failure
    assert (failure.path, failure.line, failure.record) == ("b.txt", 2, "boom")
    assert list((here / "scratch").iterdir()) == []


def test_debug_lets_the_scripts_own_exception_through(here):
    with pytest.raises(ZeroDivisionError):
        mrjobs.run("job.py", "b.txt", debug=True)


def test_debug_never_stops_on_a_split_that_began_inside_quotes(here):
    (here / "ids.py").write_text(
        "def map_record(r, emit): emit(int(r['id']), r['t'])\nreducer = None"
    )
    (here / "x.csv").write_text('id,t\n1,"p\nq,r\ns,t"\n2,u\n')
    assert list(mrjobs.run("ids.py", "x.csv", split_size=2, debug=True)) == [
        (1, "p\nq,r\ns,t"),
        (2, "u"),
    ]


def test_one_shipped_file_needs_no_list(here):
    (here / "sizes.py").write_text("import job\nmap_line, reducer = job.map_line, job.reducer")
    assert mrjobs.run("sizes.py", "a.txt", files="job.py", debug=True).to_dict()["a"] == 20


def test_bad_records_come_back_with_the_result(here):
    result = mrjobs.run("job.py", "b.txt", max_bad_records=1, debug=False)
    assert result.to_dict() == {"a": 1, "c": 1}
    assert [(bad.line, bad.record) for bad in result.summary.bad_records] == [(2, "boom")]


def test_an_output_folder_is_a_dataset_and_is_never_overwritten(here):
    mrjobs.run("job.py", "a.txt", output="out", output_format="jsonl", reducers=2, debug=True)
    assert len(mrjobs.run("grep", "out", args={"pattern": "20"}, debug=True)) == 2
    with pytest.raises(mrjobs.JobFailed, match="out exists already"):
        mrjobs.run("job.py", "a.txt", output="out", debug=True)


def test_an_empty_match_succeeds_and_a_missing_file_does_not(here):
    result = mrjobs.run("wordcount", "*.csv", debug=True)
    assert (list(result), result.summary.notes) == ([], ("dataset matched no files",))
    with pytest.raises(mrjobs.JobFailed, match=r"no such file or folder: c\.txt"):
        mrjobs.run("wordcount", "c.txt", debug=True)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, mrjobs; print({'django', 'celery', 'polars'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_script_that_kills_its_process_as_it_loads_fails_the_job(here):
    (here / "job.py").write_text("import os\nos._exit(3)\n")
    with pytest.raises(mrjobs.JobFailed, match="exited with status 3"):
        mrjobs.run("job.py", "a.txt", max_attempts=2, timeout=30, wait_for_nodes=0)
