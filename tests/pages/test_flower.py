"""What the proxy passes on. The browser tests open the real Flower through it."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Set-Cookie", "from=flower")
        self.end_headers()
        self.wfile.write(json.dumps({"path": self.path, **self.headers}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream(settings):
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        settings.MRJOBS_FLOWER_URL = f"http://127.0.0.1:{server.server_port}"
        settings.MRJOBS_FLOWER_AUTH = ("mrjobs", "secret")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_password_goes_to_flower_and_cookies_go_neither_way(upstream, staff):
    for _ in range(2):
        response = staff.get("/flower/workers?json=1", headers={"Host": "localhost:8000"})
        seen = response.json()
        assert (seen["path"], seen["Host"]) == ("/flower/workers?json=1", "localhost:8000")
        assert seen["Authorization"] == f"Basic {base64.b64encode(b'mrjobs:secret').decode()}"
        assert "Cookie" not in seen
        assert not response.cookies


def test_nothing_is_controlled_or_reached_outside_the_prefix(upstream, staff):
    assert staff.post("/flower/api/worker/shutdown/a").status_code == 405
    assert staff.get("/flower/%2e%2e/metrics").status_code == 404


def test_a_flower_that_is_down_gets_a_page_saying_so(upstream, staff):
    upstream.shutdown()
    upstream.server_close()
    response = staff.get("/flower/")
    assert response.status_code == 503
    assert "Flower is not answering" in response.text
