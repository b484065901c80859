"""Listings are the same for a local root and for HDFS."""

import pytest

from mrjobs import limits
from mrjobs.errors import InputError
from mrjobs.storage.namespace import Namespace


def paths(namespace, *patterns):
    return [file.path.removeprefix("r/") for file in namespace.list(patterns).files]


def test_globs_and_folders(disk, namespace):
    everything = ["a.jpg", "b.png", "c.txt", "x/d.jpg", "x/y/e.jpg"]
    for path in everything:
        disk.write(path)
    assert paths(namespace, "r") == paths(namespace, "r/**") == everything
    assert paths(namespace, "r/*.{jpg,png}") == ["a.jpg", "b.png"]
    assert paths(namespace, "r/**/*.jpg") == ["a.jpg", "x/d.jpg", "x/y/e.jpg"]
    assert paths(namespace, "r/[x]") == paths(namespace, "./r//x/") == ["x/d.jpg", "x/y/e.jpg"]
    assert paths(namespace, "*/?.txt") == ["c.txt"]
    assert paths(namespace, "r/{c.txt,x/y}") == ["c.txt", "x/y/e.jpg"]
    assert paths(namespace, "r/*.gz", "other/*", "r/c.txt/below") == []


def test_overlapping_patterns_list_a_file_once(disk, namespace):
    disk.write("a.txt")
    disk.write("b.csv")
    listing = namespace.list(["r/*.txt", "r", "r/a.txt"])
    assert [(f.path, f.patterns) for f in listing.files] == [
        ("r/a.txt", (0, 1, 2)),
        ("r/b.csv", (1,)),
    ]


def test_an_empty_folder_is_present_and_a_missing_path_is_not(disk, namespace):
    disk.make_folder("empty")
    disk.write("none.txt", b"")
    listing = namespace.list(["r/missing", "r/empty", "r/none.txt", "r/e*", "r/a:b"])
    assert listing.present == (1, 2)
    assert [(file.path, file.stamp.size) for file in listing.files] == [("r/none.txt", 0)]


def test_marker_files_are_passed_over_unless_named(disk, namespace):
    hidden = ["_SUCCESS", ".part-0.crc", "_temporary/part-0", "part-0.mtd", "p._COPYING_"]
    for name in ["part-0", "_notes.txt", *hidden]:
        disk.write(f"_work/in/{name}")
    for pattern in ("r/_work/in", "r/_work/in/*", "r/**"):
        assert paths(namespace, pattern) == ["_work/in/_notes.txt", "_work/in/part-0"]
    for name in hidden:
        assert paths(namespace, f"r/_work/in/{name}") == [f"_work/in/{name}"]
    assert paths(namespace, "r/**/.*.crc") == ["_work/in/.part-0.crc"]


def test_a_delta_table_is_not_taken_for_its_folder(disk, namespace):
    for path in ("t/_delta_log/0.json", "t/day=1/old.parquet", "t/notes.txt", "u/x.parquet"):
        disk.write(path)
    with pytest.raises(InputError, match="r/t: is a Delta Lake table"):
        paths(namespace, "r/t")
    assert paths(namespace, "r/t/day=1/old.parquet") == ["t/day=1/old.parquet"]
    assert paths(namespace, "r/**/*.txt") == ["t/notes.txt"]


def test_a_name_with_glob_characters_means_that_name(disk, namespace):
    for path in ("in/d[1].txt", "in/d1.txt", "y[2]/a.txt", "y2/b.txt"):
        disk.write(path)
    assert paths(namespace, "r/in") == ["in/d1.txt", "in/d[1].txt"]
    assert paths(namespace, "r/in/d[1].txt") == ["in/d[1].txt"]
    assert namespace.list(["r/in/d[1].txt", "r/in/d[12].txt"]).present == (0,)
    assert paths(namespace, "r/in/d[12].txt") == ["in/d1.txt"]
    assert paths(namespace, "r/y[2]/*.txt") == ["y[2]/a.txt"]


def test_a_file_called_star_does_not_hide_the_others(disk, namespace):
    disk.write("*.csv")
    disk.write("a.csv")
    assert paths(namespace, "r/*.csv") == ["*.csv", "a.csv"]
    assert namespace.list(["r/*.csv"]).present == ()
    assert paths(namespace, "r/[*].csv") == ["*.csv"]


def test_files_missed_only_by_case_are_reported(disk, namespace):
    for path in ("p/a.jpg", "p/B.JPG", "p/c.png", "Q/d.jpg"):
        disk.write(path)
    listing = namespace.list(["r/p/*.jpg", "r/q/*.jpg"])
    assert [file.path for file in listing.files] == ["r/p/a.jpg"]
    assert listing.missed_by_case == ("r/Q/d.jpg", "r/p/B.JPG")
    assert namespace.list(["r/p/A.jpg"]).missed_by_case == ("r/p/a.jpg",)
    assert namespace.list(["r/p/*.jpg", "r/p/*.JPG"]).missed_by_case == ()


def test_awkward_names_survive_paging_and_reading(disk, namespace):
    # Three names fill a page of the test HDFS, so several of these become its cursor.
    names = ["é", "a b", "a%20b", "a%21", "a%22", "a%2Bb", "a%2Cb", "a+b", "=&;#?", "名😀", "z\\n"]
    for name in names:
        disk.write(name, name.encode())
    files = namespace.list(["r"]).files
    assert [file.path for file in files] == sorted(f"r/{name}" for name in names)
    for file in files:
        with namespace.open(file.path, file.stamp) as opened:
            assert f"r/{opened.read().decode()}" == file.path


def test_a_vanished_root_is_a_failure(disk, namespace):
    disk.delete("")
    with pytest.raises(InputError, match=r"r: this root \(.*\) cannot be read"):
        namespace.list(["r/*.txt"])
    assert namespace.list(["other/*.txt"]).files == []


def test_too_many_files_are_refused(disk, namespace, monkeypatch):
    monkeypatch.setattr(limits, "FILES_PER_JOB", 2)
    for name in "abc":
        disk.write(name)
    assert paths(namespace, "r/[ab]") == ["a", "b"]
    with pytest.raises(InputError, match="limit of 2 files"):
        namespace.list(["r"])


def test_browsing_shows_folders_first(disk, namespace):
    for path in ("a.txt", "b.txt", "z/c.txt", ".hidden"):
        disk.write(path, b"123")
    shown = [(entry.name, entry.is_folder, entry.size) for entry in namespace.browse("r", 2)]
    assert shown == [("z", True, 0), ("a.txt", False, 3)]
    assert [entry.name for entry in namespace.browse("", 9)] == ["r"]
    assert namespace.browse("r/missing", 9) == namespace.browse("r/a.txt", 9) == []


def test_ordinary_paths_need_no_root(disk):
    disk.write("in/a1.txt", b"hello")
    namespace = Namespace.of_filesystem()
    (file,) = namespace.list([disk.ordinary("in/a?.txt"), disk.ordinary("in/../in")]).files
    assert file.path == disk.ordinary("in/a1.txt").partition("?")[0]
    assert file.patterns == (0, 1)
    with namespace.open(file.path, file.stamp) as opened:
        assert opened.read() == b"hello"
    namespace.close()
