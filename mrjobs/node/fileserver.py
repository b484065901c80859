"""The node's HTTP server. Every request needs the cluster's key.

GET /file      a range of a file in a root, exactly as it was listed
GET /root      a shared root's URL, with its credentials
POST /outputs  buckets of committed task output
"""

import contextlib
import hmac
import logging
import socket
import socketserver
import ssl
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

import msgspec
import xxhash

from mrjobs.blocks import in_blocks
from mrjobs.errors import InputError, MrjobsError
from mrjobs.limits import KB, MB
from mrjobs.node import shuffle
from mrjobs.node.site import Site
from mrjobs.protocol.files import Stamp
from mrjobs.runner.fetch import LARGEST_RANGE, NOT_AS_LISTED
from mrjobs.runner.supplies import OpenFile
from mrjobs.runner.web import CHECKSUM
from mrjobs.storage.names import is_within

log = logging.getLogger(__name__)

STRANGER_SECONDS = 10
IDLE_SECONDS = 120
MOST_CONNECTIONS = 2048
LARGEST_REQUEST = 64 * MB
WRITE_BYTES = 256 * KB


class FileServer(socketserver.ThreadingTCPServer):
    """Listens at once, so that its address is known, but answers only after `start`."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 512
    site: Site

    def __init__(self, host: str, port: int, tls: ssl.SSLContext | None) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._tls = tls
        self._room = threading.BoundedSemaphore(MOST_CONNECTIONS)
        super().__init__((host, port), _Handler)
        self.port: int = self.socket.getsockname()[1]

    def start(self, site: Site) -> None:
        self.site = site
        threading.Thread(target=self.serve_forever, name="files", daemon=True).start()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # The handshake is here, in the connection's own thread, so that it can hold up no other.
        try:
            request.settimeout(STRANGER_SECONDS)
            with self._tls.wrap_socket(request, server_side=True) if self._tls else request as ours:
                _Handler(ours, client_address, self)
        except OSError as error:
            log.debug("connection from %s ended: %s", client_address[0], error)
        finally:
            self._room.release()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 64 * KB
    server: FileServer

    def do_GET(self) -> None:
        route, _, query = self.path.partition("?")
        routes = {
            ("GET", "/file"): self._file,
            ("GET", "/root"): self._root,
            ("POST", "/outputs"): self._outputs,
        }
        offered = self.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(offered, f"Bearer {self.server.site.key}".encode()):
            return self._refuse(401, "only a member of this cluster may call this")
        if (self.command, route) not in routes:
            return self._refuse(404, "no such address")
        self.connection.settimeout(IDLE_SECONDS)
        try:
            return routes[self.command, route](dict(parse_qsl(query)))
        except InputError as error:
            return self._refuse(NOT_AS_LISTED, error.message)
        except MrjobsError as error:
            return self._refuse(503, str(error))
        except (KeyError, ValueError, OverflowError, msgspec.DecodeError):
            return self._refuse(400, "the request is not valid")

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _file(self, query: dict[str, str]) -> None:
        path, stamp = query["path"], msgspec.json.decode(query["stamp"], type=Stamp)
        offset, length = int(query["offset"]), int(query["length"])
        if offset < 0 or not 0 <= length <= LARGEST_RANGE:
            raise ValueError(length)
        with contextlib.closing(OpenFile()) as file:
            content = file.read(self.server.site.namespace, path, stamp, offset, length)
            file.check()
        self._send_checked(content)

    def _root(self, query: dict[str, str]) -> None:
        for root in self.server.site.config.roots:
            if root.shared and is_within(query["path"], root.name):
                return self._send_checked(msgspec.msgpack.encode(root))
        raise InputError("is in no shared root of this node")

    def _outputs(self, _: dict[str, str]) -> None:
        length = int(self.headers.get("Content-Length", ""))
        if not 0 <= length <= LARGEST_REQUEST:
            raise ValueError(length)
        wanted = msgspec.msgpack.decode(self.rfile.read(length), type=shuffle.Wanted)
        self._begin(200, {"Transfer-Encoding": "chunked"})
        for chunk in in_blocks(shuffle.stream(self.server.site.scratch, wanted), WRITE_BYTES):
            self.wfile.writelines((b"%x\r\n" % len(chunk), chunk, b"\r\n"))
        self.wfile.write(b"0\r\n\r\n")

    def _send_checked(self, content: bytes) -> None:
        checksum = xxhash.xxh3_128_hexdigest(content)
        self._begin(200, {"Content-Length": str(len(content)), CHECKSUM: checksum})
        self.wfile.write(content)

    def _refuse(self, status: int, reason: str) -> None:
        content = reason.encode(errors="replace")
        plain = {"Content-Type": "text/plain; charset=utf-8", "Connection": "close"}
        self._begin(status, {"Content-Length": str(len(content)), **plain})
        self.wfile.write(content)

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
