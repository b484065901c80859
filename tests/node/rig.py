"""Real agents, file servers and runners, with the test in the place of the coordinator."""

import contextlib
import hashlib
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import msgspec
import xxhash

from mrjobs.node import address
from mrjobs.node.agent import Agent
from mrjobs.node.config import NodeConfig
from mrjobs.node.site import Site
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.messages import Answer, Ask, Join, Launch, NodeInfo, Report, Welcome
from mrjobs.protocol.work import Outcome, Work
from mrjobs.storage.roots import Root
from tests.runner.works import UPLOADS, mapper, pairs_in, work
from tests.support.waiting import wait_until

KEY = "the-cluster-key"
TOKEN = "the-join-token"


class StandInServer(ThreadingHTTPServer):
    """The web server's side of joining, uploads and results. `answers` override the next ones."""

    def __init__(self, results: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.results = results
        self.broker_url = ""
        self.joins: list[Join] = []
        self.downloads: list[str] = []
        self.answers: list[tuple[int, bytes]] = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content = self.server.answers.pop(0) if self.server.answers else self._serve(body)
        self.send_response_only(status)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST = do_GET

    def _serve(self, body: bytes) -> tuple[int, bytes]:
        server, (kind, *names) = self.server, self.path.split("/")[2:]
        if self.headers["Authorization"] != f"Bearer {TOKEN if kind == 'join' else KEY}":
            return 403, b"the join token is wrong"
        if kind == "join":
            server.joins.append(msgspec.msgpack.decode(body, type=Join))
            return 200, msgspec.msgpack.encode(Welcome(len(server.joins), server.broker_url, KEY))
        if kind == "results":
            assert self.headers["X-Checksum"] == xxhash.xxh3_128_hexdigest(body)
            (server.results / names[1]).write_bytes(body)
        elif self.command == "PUT":
            UPLOADS[hashlib.sha256(body).hexdigest()] = body
        else:
            server.downloads.append(names[0])
            return 200, UPLOADS[names[0]]
        return 204, b""


class Outbox(list):
    def to_coordinator(self, message) -> bool:
        self.append(message)
        return True


class Host(contextlib.AbstractContextManager):
    """Exports its whole folder as `data`, with its home inside it."""

    def __init__(self, name: str, folder: Path, server: StandInServer, **options) -> None:
        self.name = name
        self.data = folder
        self.server = server
        options = {"slots": 2, "roots": (Root("data", str(folder), writable=True),)} | options
        self.config = NodeConfig(
            name=name, server=server.url, token=TOKEN, home=folder / "home", **options
        )
        self.config.folder.mkdir(parents=True, exist_ok=True)
        (folder / "files").mkdir(exist_ok=True)
        self.site = Site(self.config)
        self.site.key = KEY
        self._files = address.listen(self.config, 0)
        self._files.start(self.site)
        self.address = address.advertised(self.config, self._files.port)
        self.addresses = {name: self.address}
        self.sent, self.dismissals = Outbox(), []
        info = NodeInfo(name=name, slots=2)
        self.agent = Agent(self.site, info, 5, self.sent, self.dismissals.append)
        self.file = self.write("a b a\nc a\n")

    def __exit__(self, *_: object) -> None:
        self.site.pool.close()
        self._files.shutdown()
        self._files.server_close()

    def write(self, content: str | bytes, name: str = "") -> DataFile:
        path = f"data/files/{name or uuid.uuid4().hex}"
        self.real(path).parent.mkdir(parents=True, exist_ok=True)
        self.real(path).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.listed(path)

    def real(self, path: str) -> Path:
        return self.data / path.removeprefix("data/")

    def listed(self, path: str) -> DataFile:
        (entry,) = self.site.namespace.list([path]).files
        return DataFile(path, entry.stamp.size, {self.name: entry.stamp}, holders=(self.name,))

    def launch(self, task: Work, incarnation: int = 5) -> Work:
        self.agent.handle(Launch(task, incarnation, self.addresses))
        return task

    def reports(self, task: Work) -> list[Outcome]:
        return [m.outcome for m in self.sent if isinstance(m, Report) and m.attempt == task.attempt]

    def outcome(self, task: Work) -> Outcome:
        return wait_until(lambda: self.reports(task), "a report")[0]

    def run(self, task: Work) -> Outcome:
        return self.outcome(self.launch(task))

    def pairs(self, task: Work) -> list[tuple]:
        outcome = self.run(task)
        assert outcome.failure is None, outcome.failure
        return pairs_in(self.server.results, task, outcome.records_out)

    def emitted(self, body: str, args: dict | None = None, **fields) -> dict:
        return dict(self.pairs(work(mapper(body, args, **fields), self.file)))

    def ask(self, question):
        ask = Ask(uuid.uuid4().hex, question, "job", self.addresses)
        self.agent.handle(ask)
        return self.reply(ask)

    def reply(self, ask: Ask):
        def answers():
            return [m for m in self.sent if isinstance(m, Answer) and m.id == ask.id]

        return wait_until(answers, "an answer")[0].reply

    def heartbeat(self):
        outbox = self.sent
        self.agent.beat()
        return next(m for m in reversed(outbox) if not isinstance(m, Report | Answer))
