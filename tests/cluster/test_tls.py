"""Given certificates, the web server, the broker and the file servers speak only TLS."""

import json
import shutil
import socket
import ssl
import sys

import psutil
import pytest

from tests.support.processes import output_of, run


def certify(folder):
    """Variables naming a new authority, and a certificate from it for 127.0.0.1."""
    openssl = shutil.which("openssl") or pytest.skip("openssl is not installed")
    folder.mkdir()
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    authority = "-subj /CN=tests -keyout ca.key -out ca.pem -addext keyUsage=critical,keyCertSign"
    host = (
        "-subj /CN=host -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    for options in (authority, host):
        output_of([openssl, *new.split(), *options.split()], cwd=folder)
    files = {"CERT": "host.pem", "KEY": "host.key", "CA": "ca.pem"}
    return {f"MRJOBS_TLS_{kind}": str(folder / name) for kind, name in files.items()}


def test_a_job_crosses_hosts_under_tls(start_cluster, tmp_path):
    trusted = certify(tmp_path / "trusted")
    cluster = start_cluster(slots=1, env=trusted)
    b = cluster.add_node("b", slots=1, env=trusted)
    cluster.write("data/1.txt", "one two")
    b.write("data/2.txt", "two")

    done = cluster.cli("submit", "wordcount", "data", "--nodes", "b", env={"MRJOBS_TLS_CA": ""})
    assert [json.loads(line)["value"] for line in done.stdout.splitlines()] == [1, 2], done.stderr

    # Whatever the joined node listens on or talks to shows the certificate.
    sockets = psutil.Process(b.pid).net_connections("tcp")
    own = {s.laddr for s in sockets if s.status == psutil.CONN_LISTEN}
    called = {s.raddr for s in sockets if s.raddr and s.laddr not in own}
    ports = json.loads((cluster.home / "addresses.json").read_text())["ports"]
    assert ("127.0.0.1", ports["broker-tls"]) in called
    context = ssl.create_default_context(cafile=trusted["MRJOBS_TLS_CA"])
    for address in own | called | {("127.0.0.1", ports["web"])}:
        with socket.create_connection(tuple(address), timeout=30) as plain:
            context.wrap_socket(plain, server_hostname="127.0.0.1").close()

    # Nor does a server take a broker on trust.
    front = json.loads((cluster.home / "addresses.json").read_text())["node_broker_url"]
    elsewhere = {"MRJOBS_HOME": str(tmp_path / "second"), "REDIS_URL": front}
    connect = "import kombu, mrjobs.site.settings as s; kombu.Connection(s.REDIS_URL).connect()"
    python = [sys.executable, "-c", connect]
    assert run(python, trusted | elsewhere).returncode == 0
    assert "CERTIFICATE_VERIFY_FAILED" in run(python, elsewhere).stderr

    # A node that trusts another authority does not hand over its token.
    env = certify(tmp_path / "other") | {"MRJOBS_JOIN_TOKEN": cluster.join_token}
    env["MRJOBS_HOME"] = str(tmp_path / "home")
    wary = cluster.cli("node", "--join", cluster.url, "--name", "wary", "--slots", 0, env=env)
    assert "MRJOBS_TLS_CA" in wary.stderr
    assert cluster.node_state("wary") is None
