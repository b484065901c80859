import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from mrjobs.limits import KB
from mrjobs.node.reuse import Packages, fingerprint
from mrjobs.node.store import Store
from mrjobs.protocol.messages import Tidy
from mrjobs.protocol.spec import ReadOptions
from mrjobs.protocol.work import Side, Source
from mrjobs.runner.attempt import Attempt
from tests.runner.works import COUNT_WORDS, mapper, program, upload, work


class Shelf:
    """A store with room for three files, and a record of which had to be made."""

    def __init__(self, folder):
        self.folder = folder
        self.store = Store(folder / "store", 30 * KB)
        self.filled = []

    def use(self, key, link=""):
        def fill(path):
            self.filled.append(key)
            path.write_text(key * 10 * KB)

        target = self.folder / (link or "passing")
        self.store.provide(key, target, fill, Attempt())
        assert target.read_text() == key * 10 * KB
        if not link:
            target.unlink()


def test_the_least_recently_used_goes_first_but_never_one_in_use(tmp_path):
    shelf = Shelf(tmp_path)
    shelf.use("a", link="held")
    for key in "bcbd":
        shelf.use(key)
    assert shelf.store.size == 30 * KB
    restarted = Shelf(tmp_path)
    for key in "abdc":
        restarted.use(key)
    assert (shelf.filled, restarted.filled) == (list("abcd"), ["c"])


def test_many_callers_at_once_fill_it_once(tmp_path):
    shelf, start = Shelf(tmp_path), threading.Barrier(8)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: (start.wait(), shelf.use("a", f"link{n}")), range(8)))
    assert shelf.filled == ["a"]


def test_a_damaged_file_is_made_again_and_a_failed_one_leaves_nothing(tmp_path):
    shelf = Shelf(tmp_path)
    shelf.use("a")
    (kept,) = (tmp_path / "store").iterdir()
    kept.write_text("b" * 10 * KB)
    shelf.use("a")
    assert shelf.filled == ["a", "a"]
    with pytest.raises(ZeroDivisionError):
        shelf.store.provide("z", tmp_path / "z", lambda path: (path.touch(), 1 / 0), Attempt())
    assert list((tmp_path / "store").iterdir()) == [kept]


def test_a_file_long_unused_goes(tmp_path):
    Shelf(tmp_path).use("a")
    os.utime(next((tmp_path / "store").iterdir()), (0, 0))
    Shelf(tmp_path).store.trim()
    assert not list((tmp_path / "store").iterdir())


def test_one_member_of_a_side_moves_once_to_a_node(a, b, server):
    members = tuple(b.write(f"{n}" * 1000, f"side/{n}") for n in range(10))
    fields = {"sides": {"s": Side("data/files/side", members)}, "files": (upload("f", b"once"),)}
    body = "emit(job.side_file('s', '7').read_text()[0], job.side('f').read_text())"
    tasks = [a.launch(work(mapper(body, **fields), a.file)) for _ in range(4)]
    assert [a.pairs(task) for task in tasks] == [[("7", "once")]] * 4
    assert sum(a.outcome(task).remote_bytes for task in tasks) == 1000
    assert server.downloads.count(fields["files"][0].digest) == 1
    everything = "emit('names', sorted(os.listdir(job.side('s'))))"
    assert a.emitted(everything, **fields) == {"names": list("0123456789")}


def test_an_upload_that_arrives_damaged_is_fetched_again(a, server):
    server.answers = [(200, b"raise SystemExit")]
    assert a.emitted("emit('fetched', 'twice')") == {"fetched": "twice"}


def test_map_output_is_reused_after_its_job_is_gone_unless_damaged(a):
    file = a.write("x y x\n")
    first, second, third = (
        work(program(COUNT_WORDS), file, final=False, reusable=True) for _ in range(3)
    )
    computed = a.run(first)
    a.agent.handle(Tidy(release=(first.program.job,)))
    reused = a.run(second)
    assert (computed.reused, reused.reused) == (False, True)
    assert (reused.digest, reused.records_in) == (computed.digest, 1)
    reducing = work(second.program, stage=1, sources=(Source(second.attempt, "a", (0,)),))
    assert a.pairs(reducing) == [("x", 2), ("y", 1)]
    a.site.scratch.output(second.program.job, second.attempt).write_bytes(b"damaged")
    assert not a.run(third).reused


def test_the_fingerprint_changes_with_all_that_can_change_the_output(a):
    file = a.write("before")
    base = work(program(COUNT_WORDS), file, final=False, reusable=True)
    times = a.real(file.path).stat()
    a.real(file.path).write_text("after!")
    os.utime(a.real(file.path), ns=(times.st_atime_ns, times.st_mtime_ns))
    rewritten = a.listed(file.path)

    def of(task=base, packages="p", environment=(), **changes):
        changed = replace(task, program=replace(task.program, **changes))
        return fingerprint(changed, "a", packages, dict(environment))

    def with_piece(**changes):
        return of(replace(base, pieces=(replace(base.pieces[0], **changes),)))

    assert of() == of(job="other", timeout=1.0, memory=9) == with_piece(rank=7)
    different = [
        of(),
        of(owner="another"),
        of(script=upload("job.py", b"")),
        of(files=(upload("f", b""),)),
        of(args='{"x": 1}'),
        of(read=ReadOptions(encoding="latin-1")),
        of(max_bad_records=1),
        of(sides={"s": Side(file.path, (file,))}),
        of(sides={"s": Side(file.path, (rewritten,))}),
        of(packages="upgraded"),
        of(environment={"RATE": "2"}),
        with_piece(file=rewritten),
        with_piece(start=1),
        with_piece(input="left"),
    ]
    assert len(set(different)) == len(different)
    assert of(replace(base, reusable=False)) is None


def test_installing_a_package_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", ["", str(tmp_path)])
    packages = Packages()
    before = packages.digest()
    (tmp_path / "library-2.0.dist-info").mkdir()
    assert packages.digest() != before
