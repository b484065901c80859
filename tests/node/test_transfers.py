"""What moves between nodes arrives whole, or the attempt fails saying whose fault it was."""

import contextlib
import random
import socket
import threading
from urllib.parse import urlsplit

import msgspec
import pytest
from msgspec.structs import replace

from mrjobs.errors import InputError, Unreachable
from mrjobs.limits import MB
from mrjobs.protocol.files import Stamp
from mrjobs.protocol.messages import Tidy
from mrjobs.protocol.work import BUCKETS, Piece, Side, Source
from mrjobs.runner.fetch import checked_body, read_range
from mrjobs.runner.web import Endpoint
from mrjobs.storage.roots import Root
from tests.node.rig import KEY
from tests.runner.works import COPY_LINES, COUNT_WORDS, mapper, program, work

CONTENT = random.Random(1).randbytes(9 * MB)


@contextlib.contextmanager
def relay(address, spoil):
    """Passes one request a connection to `address`; `spoil(n, chunk)` alters the nth's answer."""
    listener = socket.create_server(("127.0.0.1", 0))

    def serve():
        for number in range(100):
            with contextlib.suppress(OSError), listener.accept()[0] as client:
                request = client.recv(65536)
                while b"POST" in request and request.endswith(b"\r\n\r\n"):
                    request += client.recv(65536)
                with socket.create_connection(("127.0.0.1", urlsplit(address).port)) as node:
                    node.sendall(request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
                    client.sendall(spoil(number, node.makefile("rb").read()))

    threading.Thread(target=serve, daemon=True).start()
    with listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


def flipped(answer):
    return answer[:-60] + bytes([answer[-60] ^ 1]) + answer[-59:]


def first_two_spoilt(number, answer):
    return (flipped(answer), answer[:-40], answer)[min(number, 2)]


@pytest.fixture
def closed_address():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unlistening.getsockname()[1]}"


def test_ranges_are_read_as_listed(b):
    file = b.write(CONTENT, "a name+with?odd&signs%")
    stamp = file.copies["b"]
    assert read_range(b.address, KEY, file.path, stamp, 5, 20 * MB) == CONTENT[5:]
    assert read_range(b.address, KEY, file.path, stamp, 10 * MB, 9) == b""
    b.real(file.path).write_bytes(b"short")
    with pytest.raises(InputError, match="truncated"):
        read_range(b.address, KEY, file.path, stamp, 0, 9)


@pytest.mark.parametrize("target", ["/file", "/root?path=data", "/outputs", "/"])
def test_every_address_needs_the_key(b, target):
    for method in ("GET", "POST"):
        assert Endpoint(b.address, "wrong").call(method, target, lambda r: r.status) == 401


def test_nothing_outside_a_root_or_inside_the_home_is_served(b, tmp_path):
    outside, private = tmp_path / "outside", b.config.home / "private"
    b.real("data/files/link").symlink_to(outside)
    paths = {
        f"data/files/{'../' * 12}{outside}": outside,
        str(outside): outside,
        "data/files/link": outside,
        "data/home/private": private,
    }
    for path, real in paths.items():
        real.write_text("secret")
        facts = real.stat()
        stamp = Stamp(facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_ino)
        with pytest.raises(InputError):
            read_range(b.address, KEY, path, stamp, 0, 9)


@pytest.mark.parametrize("query", ["", "path=x&stamp=[1]&offset=-1&length=1", "path=x&stamp=x"])
def test_a_malformed_request_is_refused(b, query):
    assert Endpoint(b.address, KEY).call("GET", f"/file?{query}", lambda r: r.status) == 400


def test_a_damaged_or_short_range_is_retried_and_never_used(b):
    file = b.write(CONTENT[:999])
    with relay(b.address, first_two_spoilt) as address:
        assert read_range(address, KEY, file.path, file.copies["b"], 0, 999) == CONTENT[:999]
    with (
        relay(b.address, lambda _, answer: flipped(answer)) as address,
        pytest.raises(Unreachable, match="checksum"),
    ):
        read_range(address, KEY, file.path, file.copies["b"], 0, 999)


def test_a_remote_split_moves_little_more_than_itself(a, b):
    file = b.write("".join(f"{n:0999}\n" for n in range(8000)))
    task = work(program(COPY_LINES), pieces=(Piece(file, "", 2_000_000, 5_000_000, 0),))
    assert [int(line) for line, _ in a.pairs(task)] == list(range(2000, 5000))
    assert 3_000_000 <= a.outcome(task).remote_bytes < 5_000_000


def test_a_mapper_gets_a_remote_file_under_its_name(a, b):
    task = work(mapper("emit(files[0].name, files[0].read_bytes())"), b.write(CONTENT, "x.jpg"))
    assert a.pairs(task) == [("x.jpg", CONTENT)]


def test_a_spoilt_or_silent_copy_gives_way_to_another(a, b, closed_address, monkeypatch):
    monkeypatch.setitem(a.addresses, "down", closed_address)
    here, there = a.write("x\n", "copied"), b.write("x\n", "copied")
    a.real(here.path).unlink()
    file = replace(here, copies=here.copies | {"down": Stamp(2)} | there.copies)
    assert a.pairs(work(program(COPY_LINES), file)) == [("x", 1)]
    b.real(here.path).unlink()
    failure = a.run(work(program(COPY_LINES), file)).failure
    assert (failure.kind, failure.path, failure.unreachable) == ("read", file.path, ("down",))
    assert a.run(work(program(COPY_LINES), there)).failure.kind == "input"


def test_a_script_cannot_swallow_a_side_that_did_not_arrive(a, b):
    file = b.write("x")
    b.real(file.path).unlink()
    body = "try: job.side('s')\nexcept Exception: emit('carried', 'on')"
    task = work(mapper(body, sides={"s": Side(file.path, (file,))}), a.file)
    assert a.run(task).failure.kind == "input"


def mapped(job, *hosts):
    tasks = [host.launch(work(job, host.file, final=False)) for host in hosts]
    assert not any(host.outcome(task).failure for host, task in zip(hosts, tasks, strict=True))
    return tuple(Source(t.attempt, h.name, (n,)) for n, (h, t) in enumerate(zip(hosts, tasks)))  # noqa: B905


def test_reducers_gather_their_buckets_from_every_node(a, b, monkeypatch):
    job = program(COUNT_WORDS)
    sources = mapped(job, a, b, b)
    with relay(b.address, first_two_spoilt) as address:
        monkeypatch.setitem(a.addresses, "b", address)
        halves = [
            work(job, stage=1, sources=sources, buckets=r) for r in ((0, 500), (500, BUCKETS))
        ]
        assert sorted(a.pairs(halves[0]) + a.pairs(halves[1])) == [("a", 9), ("b", 3), ("c", 3)]
    assert a.outcome(halves[0]).remote_bytes > 0


def test_output_that_cannot_be_had_is_charged_to_its_producers(a, b, closed_address, monkeypatch):
    monkeypatch.setitem(a.addresses, "down", closed_address)
    job = program(COUNT_WORDS)
    sources = (*mapped(job, a, b, b, b), Source("elsewhere", "down", (9,)))
    a.site.scratch.output(job.job, sources[0].attempt).unlink()
    b.site.scratch.output(job.job, sources[1].attempt).unlink()
    damaged = b.site.scratch.output(job.job, sources[2].attempt)
    damaged.write_bytes(flipped(damaged.read_bytes()))
    failure = a.run(work(job, stage=1, sources=sources)).failure
    assert (failure.kind, failure.unreachable) == ("fetch", ("down",))
    assert set(failure.sources) == {s.attempt for s in sources} - {sources[3].attempt}


def test_a_kill_breaks_off_a_transfer_from_a_frozen_node(a, monkeypatch):
    monkeypatch.setattr("mrjobs.node.supplies.Endpoint", lambda *args: Endpoint(*args, 600))
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        monkeypatch.setitem(a.addresses, "frozen", f"http://127.0.0.1:{frozen.getsockname()[1]}")
        task = a.launch(work(program(COUNT_WORDS), stage=1, sources=(Source("x", "frozen", (0,)),)))
        with frozen.accept()[0] as connection:
            connection.recv(1)
            a.agent.handle(Tidy(kill=(task.attempt,)))
            assert a.outcome(task).failure.kind == "cancelled"


def test_a_shared_root_is_lent_with_its_credentials_and_a_local_one_is_not(new_host, tmp_path):
    shared = Root("warehouse", "webhdfs://127.0.0.1:9/data?delegation=token")
    host = new_host(roots=(shared, Root("data", str(tmp_path / "host0"))))
    lent = Endpoint(host.address, KEY).call("GET", "/root?path=warehouse/x", checked_body)
    assert msgspec.msgpack.decode(lent, type=Root) == shared
    assert Endpoint(host.address, KEY).call("GET", "/root?path=data", lambda r: r.status) == 409
