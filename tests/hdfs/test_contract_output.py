"""Output folders appear whole or not at all, on a local root and in HDFS alike."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from mrjobs.errors import InputError
from mrjobs.protocol.files import OutputFile, OutputManifest
from mrjobs.storage.namespace import Namespace

OUT = "r/new/out"
ATTEMPTS = {"part-0": "first", "part-1": "second"}
MANIFEST = OutputManifest(
    job="job1", files=(OutputFile("part-0", 5, "a"), OutputFile("part-1", 6, "b"))
)


@pytest.fixture
def stage(namespace, tmp_path):
    def stage(attempts=ATTEMPTS, folder=OUT, into=namespace):
        for name, attempt in attempts.items():
            (tmp_path / "part").write_text(attempt)
            into.stage(folder, "job1", attempt, name, tmp_path / "part")

    return stage


def contents(namespace, pattern):
    found = []
    for file in namespace.list([pattern]).files:
        with namespace.open(file.path, file.stamp) as opened:
            found.append(opened.read())
    return found


def test_only_the_chosen_attempts_appear_and_only_once_published(disk, namespace, stage):
    stage()
    stage({"part-0": "loser"})
    before = namespace.list(["r"], output=OUT)
    assert (before.files, before.output_exists) == ([], False)
    for _ in range(2):
        namespace.publish(OUT, MANIFEST, ATTEMPTS)
    namespace.discard(OUT, "job1")
    after = namespace.list(["r/**", f"{OUT}/*-1"], output=OUT)
    assert after.output_exists
    assert after.promised == {f"{OUT}/part-0": (0,), f"{OUT}/part-1": (0, 1)}
    assert contents(namespace, OUT) == [b"first", b"second"]
    assert disk.names("new") == ["out"]
    assert disk.names("new/out") == ["_manifest.json", "part-0", "part-1"]


@pytest.mark.parametrize("existing", ["folder", "file", "output"])
def test_nothing_is_overwritten(disk, namespace, stage, existing):
    if existing == "folder":
        disk.make_folder("new/out")
    elif existing == "file":
        disk.write("new/out")
    else:
        namespace.publish(OUT, OutputManifest(job="job0", files=()), {})
    stage()
    with pytest.raises(InputError, match="already exists"):
        namespace.publish(OUT, MANIFEST, ATTEMPTS)
    namespace.discard(OUT, "job1")
    assert disk.names("new") == ["out"]
    assert contents(namespace, OUT) == ([b"x"] if existing == "file" else [])


@pytest.mark.parametrize("shares", [[["part-0"], ["part-1"], []], [list(ATTEMPTS)] * 3])
def test_nodes_that_share_a_disk_publish_at_once(disk, namespace, export, stage, shares):
    def publish(names):
        export(f"r={disk.place}:rw").publish(OUT, MANIFEST, {n: ATTEMPTS[n] for n in names})

    stage()
    with ThreadPoolExecutor() as pool:
        list(pool.map(publish, shares))
    assert contents(namespace, OUT) == [b"first", b"second"]


def test_a_lost_part_publishes_nothing(namespace, stage):
    stage({"part-0": "first"})
    with pytest.raises(InputError, match="part-1: was lost"):
        namespace.publish(OUT, MANIFEST, ATTEMPTS)
    assert not namespace.list([], output=OUT).output_exists
    stage({"part-1": "second"})
    namespace.publish(OUT, MANIFEST, ATTEMPTS)
    assert contents(namespace, OUT) == [b"first", b"second"]


def test_a_folder_is_read_through_its_manifest(disk, stage):
    ordinary, folder = Namespace.of_filesystem(), disk.ordinary("out")
    stage(folder=folder, into=ordinary)
    ordinary.publish(folder, MANIFEST, ATTEMPTS)
    disk.write("out/part-2")
    assert contents(ordinary, folder) == [b"first", b"second"]
    assert "part-2 is not in its folder's manifest" in ordinary.list([folder]).passed_over[0]
    disk.write("out/part-1", b"sec")
    with pytest.raises(InputError, match="part-1: has 3 bytes, but its folder's manifest says 6"):
        ordinary.list([folder])
    disk.delete("out/part-1")
    with pytest.raises(InputError, match="part-1: is in its folder's manifest, but is not there"):
        ordinary.list([folder])
    ordinary.close()


def test_a_manifest_is_ours_or_data_or_an_error(disk, namespace):
    disk.write("out/_manifest.json", b'{"made by": "something else"}')
    assert len(namespace.list(["r/out"]).files) == 1
    disk.write("out/_manifest.json", b'{"version": 2, "job": "j", "files": []}')
    with pytest.raises(InputError, match="has version 2"):
        namespace.list(["r/out"])
    disk.write("out/_manifest.json", b'{"version": 1, "job": "j", "fi')
    with pytest.raises(InputError, match=r"_manifest\.json: is damaged"):
        namespace.list(["r/out"])


def test_writes_stay_inside_writable_roots(disk, export, stage):
    with pytest.raises(InputError, match=":rw"):
        stage(into=export(f"r={disk.place}"))
    for attempts in ({"../x": "a"}, {"x": ".."}, {"_manifest.json": "a"}):
        with pytest.raises(InputError, match="cannot be a name"):
            stage(attempts)
    with pytest.raises(InputError, match="not a path inside a root"):
        stage(folder="r/../out")
    assert disk.names() == []
