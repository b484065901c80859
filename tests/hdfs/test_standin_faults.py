import logging
import ssl
import subprocess
import threading
import traceback

import httpx
import pytest

from mrjobs.errors import InputError, Unreachable
from mrjobs.storage import webhdfs
from mrjobs.storage.namespace import Namespace
from tests.hdfs.standin import CONTENT, Reply, StandIn, answer, data, locations, page, refusal

TOKEN = "SgAFc2VjcmV0-_x"
PAGE = Reply(200, b"<h1>.</h1>", (("Content-Type", "text/html"),))


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(webhdfs, "PAUSES", (0,) * len(webhdfs.PAUSES))


@pytest.fixture
def server():
    with StandIn() as server:
        yield server


@pytest.fixture
def namespace(server, export):
    return export(f"r=webhdfs://{server.address}/data?delegation={TOKEN}")


def read(namespace, pattern="r"):
    (file,) = namespace.list([pattern]).files
    with namespace.open(file.path, file.stamp) as opened:
        return opened.read()


@pytest.mark.parametrize(
    ("op", "reply"),
    [
        ("READ", data(b"01234", claimed_length=10)),
        ("READ", data(b"01234")),
        ("READ", data(CONTENT * 2)),
        ("READ", PAGE),
        ("READ", answer("12345678")),
        ("READ", Reply(500, b"9876543210")),
        ("READ", Reply(404, b"9876543210")),
        ("OPEN", PAGE),
        ("OPEN", Reply(307)),
        ("OPEN", refusal(403, "RetriableException")),
        ("GETFILESTATUS", Reply(404, b"no such page")),
        ("LISTSTATUS_BATCH", PAGE),
        ("LISTSTATUS_BATCH", answer({})),
        ("GETFILEBLOCKLOCATIONS", Reply(503)),
    ],
)
def test_a_bad_answer_is_retried_and_never_used(server, namespace, op, reply):
    server.fail(op, reply, times=2)
    assert read(namespace) == CONTENT
    server.fail(op, reply)
    server.requests.clear()
    with pytest.raises(Unreachable, match="/data"):
        read(namespace)
    assert [request["op"] for request in server.requests].count(op) == len(webhdfs.PAUSES)


@pytest.mark.parametrize(
    "reply",
    [
        refusal(403, "StandbyException"),
        refusal(403, "SecurityException", "Failed to obtain user group: StandbyException"),
    ],
)
def test_a_standby_is_asked_once(server, export, reply):
    with StandIn() as standby:
        standby.fault = lambda op: reply
        namespace = export(f"r=webhdfs://{standby.address},{server.address}/data")
        assert read(namespace) == CONTENT
        assert len(standby.requests) == 1
        standby.fault, server.fault = server.fault, standby.fault
        assert read(namespace) == CONTENT


def test_a_silent_server_times_out(server, export, monkeypatch):
    monkeypatch.setattr(webhdfs, "TIMEOUT", httpx.Timeout(0.02))
    over = threading.Event()
    server.fault = lambda op: over.wait() and None
    with pytest.raises(Unreachable, match="timed out"):
        read(export(f"r=webhdfs://{server.address}/data"))
    over.set()


def test_an_old_server_gets_the_old_calls(server, namespace):
    unknown = ("LISTSTATUS_BATCH", "GETFILEBLOCKLOCATIONS")
    server.fault = lambda op: refusal(400, "IllegalArgumentException") if op in unknown else None
    (file,) = namespace.list(["r"]).files
    assert file.blocks[0].replicas == (("old", "10.0.0.6:50010"),)


def test_a_listing_that_never_ends_is_refused(server, namespace):
    server.fail("LISTSTATUS_BATCH", page(remaining=1))
    with pytest.raises(Unreachable, match="does not advance"):
        namespace.list(["r"])


def test_corrupt_replicas_do_not_count(server, namespace):
    server.fail("GETFILEBLOCKLOCATIONS", locations(corrupt=True))
    assert namespace.list(["r"], for_reading=False).files[0].blocks[0].replicas == ()
    with pytest.raises(InputError, match="r/f: cannot be read: HDFS has no good copy"):
        namespace.list(["r"])


def test_a_demand_for_kerberos_says_what_to_do(server, namespace):
    server.fail("GETFILESTATUS", Reply(401, b"Authentication required"))
    with pytest.raises(InputError, match="delegation token"):
        namespace.list(["r"])


@pytest.mark.parametrize("exception", ["InvalidToken", "IOException"])
def test_a_token_is_sent_but_never_shown(server, caplog, exception):
    caplog.set_level(logging.DEBUG)
    namespace = Namespace.of_filesystem()
    url = f"webhdfs://{server.address}/data?delegation={TOKEN}"
    assert read(namespace, url) == CONTENT
    assert {request.get("delegation") for request in server.requests} == {TOKEN}
    server.fail("READ", refusal(403, exception, f"token {TOKEN} has expired"))
    with pytest.raises((InputError, Unreachable), match="has expired") as raised:
        read(namespace, url)
    assert "op=OPEN" in caplog.text
    shown = (caplog.text, repr(namespace.list([url])), *traceback.format_exception(raised.value))
    assert not any(TOKEN in text for text in shown)
    namespace.close()


def test_swebhdfs_checks_certificates_and_stays_encrypted(tmp_path, export, monkeypatch):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    subprocess.run(
        [
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate),
        ],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = StandIn()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    monkeypatch.setattr(webhdfs, "_certificates", ssl.create_default_context)
    root = f"r=swebhdfs://{server.address}/data"
    with server:
        with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
            read(export(root))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(Unreachable, match="did not redirect to a DataNode by https"):
            read(export(root))
        server.fail("OPEN", data(CONTENT))
        assert read(export(root)) == CONTENT
