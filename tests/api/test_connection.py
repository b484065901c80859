"""The client against small servers that misbehave on cue."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mrjobs.client import Client, Refused
from mrjobs.client.server import find_server
from mrjobs.errors import MrjobsError, Unreachable, UsageError

JOB = "0123456789ab"
HANG_UP = b""


def answer(body, status="200 OK", length=None):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return f"HTTP/1.1 {status}\r\nContent-Length: {length or len(body)}\r\n\r\n".encode() + body


class Broken(bytes):
    """An answer after which the server hangs up."""


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.client_address[1], self.headers))
        reply = self.server.replies.pop(0)
        self.wfile.write(reply)
        self.close_connection = not reply or isinstance(reply, Broken)

    do_GET = do_POST = respond


@pytest.fixture
def serve():
    """Gives a client that has had one answer, and the requests seen after that one."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def start(*replies, patience=60):
        server.replies, server.seen = [answer({}), *replies], []
        client = Client(f"http://127.0.0.1:{server.server_port}", "token", patience=patience)
        client.whoami()
        server.seen.clear()
        return client, server.seen

    yield start
    server.shutdown()
    server.server_close()


def test_the_connection_is_kept(serve):
    client, seen = serve(answer({}), answer({"detail": "no"}, "409 Conflict"), answer({}))
    client.whoami()
    with pytest.raises(Refused, match="no"):
        client.whoami()
    client.whoami()
    assert len({port for port, _ in seen}) == 1


def test_a_submit_is_repeated_under_one_key(serve):
    client, seen = serve(HANG_UP, answer(b"<html>", "502 Bad Gateway"), answer({"id": JOB}))
    assert client.submit("wordcount", "data").id == JOB
    assert len(seen) == 3
    assert len({headers["Idempotency-Key"] for _, headers in seen} - {None}) == 1


def test_what_is_not_safe_to_repeat_is_not_repeated(serve):
    client, seen = serve(HANG_UP)
    with pytest.raises(Unreachable, match="may have been carried out"):
        client.job(JOB).retry()
    assert len(seen) == 1


def test_patience_ends(serve):
    client, _ = serve(HANG_UP, patience=0)
    with pytest.raises(Unreachable, match="stopped answering"):
        client.whoami()


def test_a_download_that_breaks_off_goes_on_where_it_was(serve):
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nabcde\r\n"
    client, _ = serve(Broken(answer(b"abc", length=6)), Broken(chunked), answer(b"abcdef"))
    assert b"".join(client.job(JOB).download("jsonl")) == b"abcdef"


def test_a_download_that_always_breaks_off_is_given_up(serve):
    client, seen = serve(*[Broken(answer(b"abc", length=6))] * 10)
    with pytest.raises(Unreachable, match="keeps breaking off"):
        list(client.job(JOB).download("jsonl"))
    assert len(seen) < 10


@pytest.mark.parametrize("repeat", [b"xyzdef", b"ab", b""])
def test_two_different_downloads_are_never_spliced(serve, repeat):
    client, _ = serve(Broken(answer(b"abc", length=6)), answer(repeat))
    with pytest.raises(Unreachable, match="differs"):
        list(client.job(JOB).download("jsonl"))


@pytest.mark.parametrize("reply", [answer(b"<html>"), answer(b"<html>", "404 Not Found")])
def test_another_kind_of_server_is_named_as_such(serve, reply):
    client, _ = serve(reply)
    with pytest.raises(MrjobsError, match="mrjobs"):
        client.whoami()


def test_a_server_that_never_answered_is_not_waited_for():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(Unreachable, match=f"no mrjobs server answers at {url}"):
            Client(url, "token", patience=10**6).nodes()


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MRJOBS_HOME", str(tmp_path))
    return tmp_path


def test_with_no_server_the_error_says_how_to_get_one(home):
    with pytest.raises(Unreachable, match=r"mrjobs up.*MRJOBS_URL.*mrjobs run"):
        Client()


def test_the_homes_token_goes_to_the_homes_server_only(home, monkeypatch):
    (home / "client.json").write_text('{"url": "http://127.0.0.1:8000", "token": "own"}')
    assert find_server().token == find_server("http://127.0.0.1:8000/api/").token == "own"
    monkeypatch.setenv("MRJOBS_URL", "http://elsewhere.invalid")
    with pytest.raises(UsageError, match="MRJOBS_TOKEN"):
        find_server()
    monkeypatch.setenv("MRJOBS_TOKEN", "given")
    assert (find_server().url, find_server().token) == ("http://elsewhere.invalid", "given")
    assert "given" not in repr(find_server())


@pytest.mark.parametrize(
    ("stored", "words"), [("{", "damaged"), ("[]", "damaged"), ('{"version": 99}', "newer")]
)
def test_an_unusable_client_file_is_named(home, stored, words):
    (home / "client.json").write_text(stored)
    with pytest.raises(MrjobsError, match=f"client.json.*{words}"):
        find_server()


@pytest.mark.parametrize("url", ["host:8000", "ftp://host", "http://host:port", "http://a b"])
def test_a_malformed_address_is_refused(home, url):
    with pytest.raises(UsageError, match="http://HOST"):
        find_server(url, "token")
