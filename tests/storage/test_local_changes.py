"""Changes that keep a file's name and inode, and so are the easiest to miss."""

import os
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from mrjobs.errors import InputError
from mrjobs.protocol.files import Stamp
from mrjobs.storage.local import check_as_listed, open_as_listed, read_if_small

LINES = b"".join(b"line %d\n" % n for n in range(2000))


@pytest.fixture
def log(write, folder):
    write("app.log", content=LINES)
    os.utime(folder / "app.log", (1000, 1000))
    return folder / "app.log"


@pytest.fixture
def stamp(log, namespace):
    return namespace.list(["r/app.log"]).files[0].stamp


def test_a_log_that_was_truncated_and_regrew(log, stamp):
    log.write_bytes(LINES.upper() * 2)
    with pytest.raises(InputError, match=r"r/app\.log: was rewritten"):
        open_as_listed(log, stamp, "r/app.log")


def test_an_edit_in_place(log, stamp):
    with log.open("r+b") as file:
        file.write(b"LINE")
    with pytest.raises(InputError, match="rewritten"):
        open_as_listed(log, stamp, "r/app.log")


@pytest.mark.parametrize(
    ("size", "offset"),
    [(4096, 0), (4097, 0), (32_768, 16_384), (100_000, 16_383), (100_000, 100_000 - 16_384)],
)
def test_an_edit_near_either_end_of_a_file_that_also_grows(log, namespace, size, offset):
    log.write_bytes(b"a" * size)
    stamp = namespace.list(["r/app.log"]).files[0].stamp
    with log.open("ab") as file:
        file.write(b"more\n")
    with open_as_listed(log, stamp, "r/app.log") as file:
        assert file.read(size) == b"a" * size
    with log.open("r+b") as file:
        file.seek(offset)
        file.write(b"b")
    with pytest.raises(InputError, match="rewritten"):
        open_as_listed(log, stamp, "r/app.log")


def test_a_stamp_stored_by_the_first_release_still_opens_a_grown_file(log, stamp):
    stored = msgspec.msgpack.encode(msgspec.structs.astuple(stamp)[:6])
    with log.open("ab") as file:
        file.write(b"more\n")
    with open_as_listed(log, msgspec.msgpack.decode(stored, type=Stamp), "r/app.log") as file:
        assert file.read(len(LINES)) == LINES


def test_a_rewrite_with_the_time_put_back(log, stamp):
    log.write_bytes(LINES.upper())
    os.utime(log, (1000, 1000))
    with pytest.raises(InputError, match="rewritten"):
        open_as_listed(log, stamp, "r/app.log")


def test_a_reused_inode_is_not_taken_for_a_rename(log, stamp, folder, write):
    log.unlink()
    write("other.log", content=LINES.upper() * 2)
    reused = replace(stamp, inode=(folder / "other.log").stat().st_ino)
    with pytest.raises(InputError, match=r"r/app\.log"):
        open_as_listed(log, reused, "r/app.log")


def test_a_change_while_reading(log, stamp):
    with open_as_listed(log, stamp, "r/app.log") as file:
        with log.open("ab") as writer:
            writer.write(b"more\n")
        check_as_listed(file, stamp, "r/app.log")
        os.truncate(log, 10)
        with pytest.raises(InputError, match="truncated"):
            check_as_listed(file, stamp, "r/app.log")


def test_a_file_that_became_a_pipe_does_not_block(log, stamp):
    log.unlink()
    os.mkfifo(log)
    with pytest.raises(InputError, match=r"r/app\.log"):
        open_as_listed(log, stamp, "r/app.log")


def test_a_change_of_permissions_or_inode_number_is_no_change(log, stamp):
    with open_as_listed(log, replace(stamp, inode=1), "r/app.log") as file:
        assert file.read() == LINES
    log.chmod(0o600)
    with open_as_listed(log, stamp, "r/app.log") as file:
        assert file.read() == LINES


def test_a_link_that_now_points_at_the_next_log(log, folder, namespace, write):
    (folder / "current").symlink_to("app.log")
    (file,) = namespace.list(["r/current"]).files
    write("next.log")
    (folder / "current").unlink()
    (folder / "current").symlink_to("next.log")
    assert namespace.locate(file.path, file.stamp) == log
    with open_as_listed(Path(namespace.real_path(file.path, file.stamp)), file.stamp, "") as opened:
        assert opened.read() == LINES


def test_a_digest_is_kept_until_the_file_changes(log, stamp, namespace):
    first = namespace.digest("r/app.log", stamp)
    log.write_bytes(LINES.upper())
    os.utime(log, (1000, 1000))
    assert namespace.digest("r/app.log", stamp) == first
    assert namespace.digest("r/app.log", namespace.list(["r"]).files[0].stamp) != first


@pytest.mark.parametrize(("size", "whole"), [(1, True), (4096, True), (4097, False)])
def test_only_a_file_that_its_checksum_covers_is_read_in_one_go(log, namespace, size, whole):
    log.write_bytes(LINES[:size])
    stamp = namespace.list(["r/app.log"]).files[0].stamp
    assert read_if_small(bytes(log), stamp) == (LINES[:size] if whole else None)


@pytest.mark.parametrize("content", [b"b\n", b"a\nb\n", b"", None])
def test_a_small_file_that_changed_is_not_read_in_one_go(log, namespace, content):
    log.write_bytes(b"a\n")
    stamp = namespace.list(["r/app.log"]).files[0].stamp
    if content is None:
        log.unlink()
    else:
        log.write_bytes(content)
        # As if the change came between the look at its times and the read.
        now = log.stat()
        stamp = replace(stamp, mtime_ns=now.st_mtime_ns, ctime_ns=now.st_ctime_ns)
    assert read_if_small(bytes(log), stamp) is None
