"""A WebHDFS server with one file, for faults that real daemons cannot be made to show at will."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

CONTENT = b"0123456789"
_FILE = {"type": "FILE", "length": 10, "modificationTime": 1, "fileId": 7, "pathSuffix": "f"}


class Reply(NamedTuple):
    status: int = 200
    body: bytes = b""
    headers: tuple[tuple[str, str], ...] = ()
    claimed_length: int | None = None


def answer(document: object, status: int = 200) -> Reply:
    return Reply(status, json.dumps(document).encode(), (("Content-Type", "application/json"),))


def refusal(status: int, exception: str, message: str = "refused") -> Reply:
    return answer({"RemoteException": {"exception": exception, "message": message}}, status)


def data(body: bytes, claimed_length: int | None = None) -> Reply:
    return Reply(200, body, (("Content-Type", "application/octet-stream"),), claimed_length)


def locations(*, corrupt: bool = False) -> Reply:
    block = {"offset": 0, "length": 10, "hosts": ["dn"], "names": ["10.0.0.5:9866"]}
    return answer({"BlockLocations": {"BlockLocation": [block | {"corrupt": corrupt}]}})


def page(remaining: int = 0) -> Reply:
    listing = {"partialListing": {"FileStatuses": {"FileStatus": [_FILE]}}}
    return answer({"DirectoryListing": listing | {"remainingEntries": remaining}})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        reply = self.server.reply_to(self.path)
        self.send_response(reply.status)
        for header in reply.headers:
            self.send_header(*header)
        self.send_header("Content-Length", str(reply.claimed_length or len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_: object) -> None:
        pass


class StandIn(ThreadingHTTPServer):
    """Serves /data/f. `fault` may answer first, given the operation; "READ" is the DataNode's."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.fault: Callable[[str], Reply | None] = lambda op: None
        self.requests: list[dict[str, str]] = []

    def __enter__(self) -> "StandIn":
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        pass  # A client that has timed out is no longer listening.

    def fail(self, op: str, reply: Reply, times: int = 1000) -> None:
        replies = iter([reply] * times)
        self.fault = lambda asked: next(replies, None) if asked == op else None

    def reply_to(self, target: str) -> Reply:
        query = dict(parse_qsl(urlsplit(target).query))
        self.requests.append(query)
        if fault := self.fault(query["op"]):
            return fault
        start, length = int(query.get("offset", 0)), int(query.get("length", 0))
        is_file = urlsplit(target).path.endswith("/f")
        datanode = f"http://{self.address}{target.replace('op=OPEN', 'op=READ')}"
        holder = {"hostName": "old", "ipAddr": "10.0.0.6", "xferPort": 50010}
        located = {"startOffset": 0, "block": {"numBytes": 10}, "locations": [holder]}
        return {
            "GETFILESTATUS": answer(
                {"FileStatus": _FILE if is_file else _FILE | {"type": "DIRECTORY"}}
            ),
            "LISTSTATUS_BATCH": page(),
            "LISTSTATUS": answer({"FileStatuses": {"FileStatus": [_FILE]}}),
            "GETFILEBLOCKLOCATIONS": locations(),
            "GET_BLOCK_LOCATIONS": answer({"LocatedBlocks": {"locatedBlocks": [located]}}),
            "OPEN": Reply(307, headers=(("Location", datanode),)),
            "READ": data(CONTENT[start : start + length]),
        }[query["op"]]
