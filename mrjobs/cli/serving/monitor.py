"""Flower, read-only and with a password on every path. People reach it through the dashboard."""

import base64
import hmac
import logging
import socket
from typing import Any

from flower.app import Flower
from flower.options import options
from flower.urls import settings as flower_settings
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.web import ErrorHandler

from mrjobs.broker import app
from mrjobs.site import settings

PREFIX = "flower"
REMEMBERED_TASKS = 10_000


class _GuardedFlower(Flower):  # type: ignore[misc]
    """Flower's own check leaves out /metrics, /healthcheck and the static files."""

    def find_handler(self, request: HTTPServerRequest, **arguments: Any) -> Any:
        expected = b"Basic " + base64.b64encode(options.basic_auth[0].encode())
        if hmac.compare_digest(request.headers.get("Authorization", "").encode(), expected):
            return super().find_handler(request, **arguments)
        return self.get_handler_delegate(request, ErrorHandler, {"status_code": 401})


def serve(listener: socket.socket) -> None:
    """Set up by hand, because Flower's command runs any ./flowerconfig.py it finds."""
    logging.basicConfig(level=logging.ERROR)
    app.conf.broker_url = settings.REDIS_URL
    options.basic_auth = [":".join(settings.MRJOBS_FLOWER_AUTH)]
    options.url_prefix = PREFIX
    options.read_only = True
    options.max_tasks = REMEMBERED_TASKS
    options.enable_events = False  # Our workers send them unasked.
    prefixed = {
        name: f"/{PREFIX}{flower_settings[name]}" for name in ("login_url", "static_url_prefix")
    }
    flower = _GuardedFlower(capp=app, options=options, **flower_settings | prefixed)
    listener.setblocking(False)
    HTTPServer(flower).add_socket(listener)
    flower.start()
