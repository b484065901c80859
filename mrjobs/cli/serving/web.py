"""The web server: Django under gunicorn."""

import os
import socket
from importlib import import_module
from typing import Any

from gunicorn.app.base import BaseApplication

from mrjobs import collector, site
from mrjobs.cli.serving.network import in_url, is_loopback
from mrjobs.runner import tls
from mrjobs.runner.descriptors import allow_many_open_files


class _Server(BaseApplication):  # type: ignore[misc]
    """Unlike gunicorn's command, this takes no configuration or code from the working folder."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from django.core.handlers.wsgi import WSGIHandler
        from django.urls import get_resolver

        site.setup()
        # The views and Polars load now, so that the first job does not wait for them.
        get_resolver().reverse_dict  # noqa: B018
        import_module("mrjobs.engine.result")
        collector.settle()
        return WSGIHandler()


def serve(listener: socket.socket) -> None:
    allow_many_open_files()
    host = listener.getsockname()[0]
    # On loopback, the Host check stops a web page from reaching us through a rebound DNS name.
    # Elsewhere we cannot know the names in use, unless the operator lists them.
    if not os.environ.get("MRJOBS_ALLOWED_HOSTS"):
        os.environ["MRJOBS_ALLOWED_HOSTS"] = in_url(host) if is_loopback(host) else "*"
    from mrjobs.site import settings  # Only now, since it reads that variable.

    options: dict[str, Any] = {
        "bind": f"fd://{listener.detach()}",
        "worker_class": "gthread",
        "workers": 1,
        "threads": settings.MRJOBS_WEB_THREADS,
        "keepalive": 75,
        "timeout": 120,
        # Waiting clients ask again by themselves, so there is little to be graceful about.
        "graceful_timeout": 1,
        "limit_request_line": 8190,
        "loglevel": "warning",
        "control_socket_disable": True,
    }
    if context := tls.server_context():
        options["certfile"] = os.environ["MRJOBS_TLS_CERT"]
        options["keyfile"] = os.environ["MRJOBS_TLS_KEY"]
        # Or gunicorn reads the files again for every connection.
        options["ssl_context"] = lambda _config, _default: context
    _Server(options).run()
