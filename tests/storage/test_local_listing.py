"""What only a local disk has. tests/hdfs holds the contract that it shares with HDFS."""

import os
import subprocess
import sys

import msgspec
import pytest

from mrjobs.errors import InputError, UsageError
from mrjobs.protocol.files import OutputFile, OutputManifest, Stamp
from mrjobs.storage import local
from mrjobs.storage.namespace import Namespace
from mrjobs.storage.roots import parse_root


@pytest.fixture
def scanned(monkeypatch, folder):
    """The folders that get scanned."""
    folders, scan = [], local.LocalStore.scan

    def recording(store, address):
        folders.append(os.path.relpath(address, folder))
        return scan(store, address)

    monkeypatch.setattr(local.LocalStore, "scan", recording)
    return folders


def test_only_folders_that_could_match_are_scanned(write, paths, scanned):
    write("2026/01/a", "2027/01/a", "2027/02/a", "2027/11/a")
    assert paths("r/2027/0*/*") == ["r/2027/01/a", "r/2027/02/a"]
    assert sorted(scanned) == ["2027", "2027/01", "2027/02"]


def test_thousands_of_literal_patterns_take_one_scan(write, namespace, scanned):
    names = [f"f{n:04}" for n in range(2000)]
    write(*names)
    listing = namespace.list([f"r/{name}" for name in names])
    assert [file.patterns for file in listing.files] == [(n,) for n in range(2000)]
    assert scanned == ["."]


def test_a_root_named_for_its_node(write, folder):
    write("access.log")
    namespace = Namespace([parse_root(f"logs/{{node}}={folder}", "web1")])
    listing = namespace.list(["logs/*/access.log", "logs", "logs/web2"])
    assert [(f.path, f.patterns) for f in listing.files] == [("logs/web1/access.log", (0, 1))]
    assert listing.present == (1,)
    assert [entry.name for entry in namespace.browse("logs", 9)] == ["web1"]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS refuses names that are not UTF-8")
def test_names_that_are_not_utf8_are_escaped_and_read(write, namespace, paths):
    write("d\udcff/caf\udce9.txt", content=b"latin")
    listing = namespace.list(["r/*/*.txt"])
    (file,) = msgspec.json.decode(msgspec.json.encode(listing), type=type(listing)).files
    assert [file.path] == ["r/d\\xff/caf\\xe9.txt"] == paths(file.path)
    with namespace.open(file.path, file.stamp) as opened:
        assert opened.read() == b"latin"
    with pytest.raises(InputError, match="not the file that was listed"):
        namespace.open("r/other", file.stamp)
    write("d\\xff/twin.txt")
    with pytest.raises(InputError, match="rename one"):
        paths("r")


def test_links_are_followed_but_no_file_is_read_twice(write, folder, namespace, paths):
    write("days/01/a.log", ".store/blob")
    (folder / "current").symlink_to("days/01")
    (folder / "days/01/latest.log").symlink_to("a.log")
    (folder / "days/01/loop").symlink_to(folder)
    (folder / "kept.bin").symlink_to(".store/blob")
    assert paths("r") == paths("r/**") == ["r/days/01/a.log", "r/kept.bin"]
    assert paths("r/current/latest.log") == ["r/current/latest.log"]
    (file,) = namespace.list(["r/current/*.log", "r/days/*/a.*"]).files
    assert (file.path, file.patterns) == ("r/days/01/a.log", (0, 1))


def test_folders_that_all_link_to_each_other_are_walked_once(write, folder, paths):
    write(*(f"{n}/f" for n in range(12)))
    for here in range(12):
        for there in range(12):
            (folder / f"{here}/to{there}").symlink_to(f"../{there}")
    assert len(paths("r/**/f")) == 12


def test_hard_links_are_separate_files(write, folder, paths):
    write("a")
    (folder / "b").hardlink_to(folder / "a")
    assert paths("r") == ["r/a", "r/b"]


def test_what_is_no_file_is_noted_or_if_named_refused(write, folder, namespace):
    write("a.txt", "../outside/secret.txt")
    os.mkfifo(folder / "pipe.txt")
    (folder / "broken.txt").symlink_to("nowhere")
    (folder / "self.txt").symlink_to("self.txt")
    (folder / "leak.txt").symlink_to("../outside/secret.txt")
    (folder / "out").symlink_to("../outside")
    listing = namespace.list(["r/**/*.txt"])
    assert [file.path for file in listing.files] == ["r/a.txt"]
    noted = [note.split()[0] for note in listing.passed_over]
    assert noted == ["r/broken.txt", "r/leak.txt", "r/out", "r/pipe.txt", "r/self.txt"]
    for path in [*noted, "r/out/secret.txt", "r/out/*.txt"]:
        with pytest.raises(InputError, match=r"link|pipe"):
            namespace.list([path])


def test_no_link_gives_access_outside_the_root(write, folder, namespace, tmp_path):
    write("../root2/secret")
    (folder / "out").symlink_to("../root2")
    (folder / "leak").symlink_to("../root2/secret")
    found = (folder / "leak").stat()
    stamp = Stamp(found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino)
    for attempt in (
        lambda: namespace.open("r/leak", stamp),
        lambda: namespace.locate("r/out/secret", stamp),
        lambda: namespace.browse("r/out", 9),
        lambda: namespace.stage("r/out/new", "job", "attempt", "part", tmp_path / "root2/secret"),
    ):
        with pytest.raises(InputError, match="outside the root"):
            attempt()


def test_a_link_is_not_staged(write, folder, namespace):
    write("private")
    (folder / "link").symlink_to("private")
    with pytest.raises(InputError, match="cannot be written"):
        namespace.stage("r/new", "job", "attempt", "part", folder / "link")


def test_hidden_paths_are_not_exported(write, folder, namespace):
    write("a", "home/secret", "home/demo/b", "tls.key")
    (folder / "link").symlink_to("home/secret")
    roots = [parse_root(f"r={folder}", "n"), parse_root(f"demo={folder}/home/demo", "n")]
    guarded = Namespace(roots, hidden=[folder / "home", folder / "tls.key"])
    assert [file.path for file in guarded.list(["r", "demo"]).files] == ["demo/b", "r/a"]
    assert [entry.name for entry in guarded.browse("r", 9)] == ["a"]
    for file in namespace.list(["r/home/secret", "r/tls.key"]).files:
        with pytest.raises(InputError):
            guarded.open(file.path, file.stamp)


@pytest.mark.parametrize("locked", ["", "sub", "sub/a"])
def test_what_cannot_be_read_fails_the_listing(write, folder, locked):
    write("sub/a")
    (folder / locked).chmod(0)
    # Root may read anything, until it gives up the capability to.
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    code = (
        "from mrjobs.storage.namespace import Namespace, Root;"
        f"Namespace([Root('r', {str(folder)!r})]).list(['r'])"
    )
    done = subprocess.run([*as_user, sys.executable, "-c", code], capture_output=True, text=True)
    (folder / locked).chmod(0o700)
    assert f"InputError: {f'r/{locked}'.rstrip('/')}: " in done.stderr
    assert "Permission denied" in done.stderr


def test_a_rotation_during_the_listing_loses_nothing(write, folder, namespace, monkeypatch):
    write("app.log", "app.log.1")
    stamp = local._stamp

    def rotate_midway(address, for_reading):
        if address.endswith(".1") and not (folder / "app.log.2").exists():
            (folder / "app.log.1").rename(folder / "app.log.2")
            (folder / "app.log").rename(folder / "app.log.1")
            write("app.log")
        return stamp(address, for_reading)

    monkeypatch.setattr(local, "_stamp", rotate_midway)
    assert len({file.stamp.inode for file in namespace.list(["r"]).files}) == 3


def test_parts_on_other_nodes_are_promised(write, folder, namespace):
    write("../part")
    namespace.stage("r/out", "job", "attempt", "part-0", folder / "../part")
    files = (OutputFile("part-0", 1, "node1"), OutputFile("part-1", 1, "node2"))
    namespace.publish("r/out", OutputManifest(job="job", files=files), {"part-0": "attempt"})
    listing = namespace.list(["r/out"])
    assert [file.path for file in listing.files] == ["r/out/part-0"]
    assert list(listing.promised) == ["r/out/part-0", "r/out/part-1"]
    assert [child.name for child in folder.iterdir()] == ["out"]


def test_ordinary_paths_keep_their_spelling(write, folder, monkeypatch):
    write(".w[1]/a.txt", ".w[1]/~", "up/b.txt", "home/c.txt")
    monkeypatch.chdir(folder / ".w[1]")
    monkeypatch.setenv("HOME", str(folder / "home"))
    namespace = Namespace.of_filesystem()
    monkeypatch.chdir(folder)
    listing = namespace.list(["./*.txt", "../up", "~/c.txt", f"{folder}/up/b.txt", ".", "none"])
    assert {file.path: file.patterns for file in listing.files} == {
        "a.txt": (0, 4),
        "~": (4,),
        "../up/b.txt": (1, 3),
        f"{folder}/home/c.txt": (2,),
    }
    assert listing.present == (1, 2, 3, 4)
    assert all(namespace.locate(file.path, file.stamp).is_file() for file in listing.files)
    for pattern in ("", "*/../a.txt"):
        with pytest.raises(UsageError):
            namespace.list([pattern])
