"""A file is read as it was listed, from a local root and from HDFS alike."""

import os
import random

import pytest

from mrjobs.errors import InputError


@pytest.fixture
def log(disk, namespace):
    """The path and stamp of a file that holds two lines."""
    disk.write("in/app.log", b"1\n2\n")
    (file,) = namespace.list(["r/in"]).files
    return file.path, file.stamp


def test_any_range_can_be_read(disk, namespace):
    rng = random.Random(1)
    content = rng.randbytes(2_500_000)
    disk.write("big", content)
    (file,) = namespace.list(["r/big"]).files
    with namespace.open(file.path, file.stamp) as opened:
        assert opened.seek(0, os.SEEK_END) == file.stamp.size == len(content)
        starts = [0, 2**20 - 1, len(content) - 1, len(content), len(content) + 5]
        for start in starts + [rng.randrange(len(content)) for _ in range(4)]:
            length = rng.choice([1, 300_000, 1_500_000])
            opened.seek(start)
            assert opened.read(length) == content[start : start + length]
        opened.seek(7)
        assert opened.read() == content[7:]


def test_an_empty_file_reads_as_nothing(disk, namespace):
    disk.write("empty", b"")
    (file,) = namespace.list(["r"]).files
    with namespace.open(file.path, file.stamp) as opened:
        assert opened.read() == opened.read(5) == b""


def test_growth_is_allowed_and_left_out_of_the_digest(disk, namespace, log):
    disk.write("copy", b"1\n2\n")
    disk.write("different", b"1\n3\n")
    disk.append("in/app.log", b"4\n")
    with namespace.open(*log) as opened:
        assert opened.read() == b"1\n2\n4\n"
    copy, different = namespace.list(["r/copy", "r/different"]).files
    assert namespace.digest(*log) == namespace.digest(copy.path, copy.stamp)
    assert namespace.digest(*log) != namespace.digest(different.path, different.stamp)


def test_rotation_is_followed(disk, namespace, log):
    with namespace.open(*log) as opened_before:
        disk.rename("in/app.log", "in/app.log.1")
        disk.write("in/app.log", b"7\n8\n9\n")
        assert opened_before.read() == b"1\n2\n"
    with namespace.open(*log) as opened:
        assert opened.read() == b"1\n2\n"


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda disk: disk.truncate("in/app.log"), "truncated from 4 to 0 bytes"),
        (lambda disk: disk.write("in/app.log", b"3\n4\n"), "replaced|rewritten"),
        (lambda disk: disk.write("in/app.log", b"3\n4\n5\n"), "replaced|rewritten"),
        (lambda disk: disk.delete("in/app.log"), "deleted"),
        (lambda disk: disk.delete("in"), "deleted"),
        (lambda disk: disk.rename("in/app.log", "app.log"), "moved to another folder"),
    ],
    ids=["truncated", "same size", "longer", "deleted", "folder deleted", "moved away"],
)
def test_other_changes_are_errors_naming_the_file(disk, namespace, log, change, complaint):
    change(disk)
    for use in (namespace.open, namespace.digest, namespace.verify):
        with pytest.raises(InputError, match=complaint) as raised:
            use(*log)
        assert raised.value.path == "r/in/app.log"


@pytest.mark.parametrize("path", ["r/../x", "r/in/../../x", "r//etc", "/etc/hosts", "other/x"])
def test_no_path_leads_out_of_a_root(namespace, log, path):
    with pytest.raises(InputError, match="root"):
        namespace.open(path, log[1])
