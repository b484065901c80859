"""Real clusters for tests: `mrjobs up` and joined nodes, each with a home of its own.

    with Cluster(tmp_path) as cluster:              # `up`, whose node is "a"
        b = cluster.add_node("b")
        b.write("data/words.txt", "to be or not to be")
        cluster.client.submit("wordcount", "data").result()

Each node exports a different folder, `Node.data`, as the root `data`; `{data}` stands for that
folder in other roots. Everything listens on loopback, on ports picked free.
"""

import json
import os
import re
import signal
import ssl
import sys
import tempfile
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess
from typing import Self
from unittest import mock

import httpx
import psutil

import mrjobs
from tests.support import processes
from tests.support.processes import MRJOBS, Background, clean_environment, command_of
from tests.support.servers import Broker
from tests.support.waiting import wait_until

ROOTS = ("data={data}:rw",)
PARTS = {"broker": "valkey-server", "node": "mrjobs.cli.node"}


class Host(Background):
    """A process that holds files and runs tasks: `mrjobs up` or `mrjobs node`."""

    def __init__(self, command, folder, name, *, slots, roots, options, env, gates, **more) -> None:
        self.name = name
        self.home = folder / name / "home"
        self.data = folder / name / "data"
        self.scratch = self.home / "nodes" / name / "scratch"
        self.data.mkdir(parents=True, exist_ok=True)
        command = [*command, "--name", name, "--slots", slots, "--allow", gates, *options]
        for root in ROOTS if roots is None else roots:
            if inner := re.search(r"\{data\}/([^:]+)", root):
                (self.data / inner[1]).mkdir(parents=True, exist_ok=True)
            command += ["--root", root.replace("{data}", str(self.data))]
        super().__init__(command, clean_environment(self.home, env), folder / name / "log", **more)

    def write(self, path: str, content: str | bytes) -> Path:
        """Put a file on this node, under its dataset path: `data/…`."""
        target = self.data / path.removeprefix("data/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content.encode() if isinstance(content, str) else content)
        return target

    def runners(self) -> list[psutil.Process]:
        """Without their guards, which lead their sessions."""
        both = [p for p in self.family() if "mrjobs.runner.main" in command_of(p)]
        return [p for p in both if not processes.leads_session(p)]


class Node(Host):
    """A joined node."""

    def __init__(self, cluster: "Cluster", name: str, *, prefix=(), url=None, **options) -> None:
        command = [*prefix, *cluster.program, "node", "--join", url or cluster.url]
        options["env"] = {"MRJOBS_JOIN_TOKEN": cluster.join_token, **options["env"]}
        super().__init__(command, cluster.folder, name, gates=cluster.gates, **options)
        self._cluster = cluster

    def start(self) -> None:
        self.launch()
        self.wait_until_online()

    def wait_until_online(self) -> None:
        self.wait_for_line("is ready")
        self.wait_for(lambda: self._cluster.node_state(self.name) == "online", "being online")

    def stop(self) -> None:
        """At once: SIGTERM would have it finish its tasks first."""
        self.end(signal.SIGQUIT)


class Cluster(Host):
    """`mrjobs up`, with the nodes that joined it. It is also its own node: `nodes[name]`."""

    def __init__(
        self,
        folder: Path,
        *,
        name: str = "a",
        slots: int = 2,
        roots: Sequence[str] | None = None,
        options: Sequence = (),
        env: Mapping[str, str] | None = None,
        lease: float | None = None,
        gates: Path | None = None,
        outside_broker: Broker | None = None,
        program: Sequence = MRJOBS,
        prefix: Sequence = (),
        **popen: object,
    ) -> None:
        self.folder = folder
        self.program = program
        self.gates = gates or folder / "gates"  # Every node lets scripts read this folder.
        self.gates.mkdir(parents=True, exist_ok=True)
        # Tests that wait for no lease should not lose one to a busy machine.
        env = {"MRJOBS_LEASE_SECONDS": str(lease or 60), **(env or {})}
        super().__init__(
            [*prefix, *program, "up", "--port", "0"],
            folder,
            name,
            slots=slots,
            roots=roots,
            options=options,
            env=env,
            gates=self.gates,
            **popen,
        )
        self.nodes: dict[str, Host] = {name: self}
        self.outside_broker = outside_broker
        if outside_broker:
            self.env["REDIS_URL"] = outside_broker.url

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        self.launch()
        self.wait_for_line("mrjobs is up")
        self._found = json.loads((self.home / "client.json").read_text())
        self.url, self.token = self._found["url"], self._found["token"]
        self.sign_in_link = re.search(r"Sign in: +(\S+)", self.log(this_run=True))[1]

    def stop(self) -> None:
        """Stop `up` only. Joined nodes stay."""
        self.end(signal.SIGTERM)

    def close(self) -> None:
        with ExitStack() as everything:
            for node in self.nodes.values():
                everything.callback(node.stop)
            for name in ("http", "client"):
                if name in vars(self):
                    everything.callback(vars(self).pop(name).close)

    @cached_property
    def client(self) -> "mrjobs.Client":
        # As a command on the server finds it: the home also says which authority to trust.
        with mock.patch.dict(os.environ, MRJOBS_HOME=str(self.home)):
            return mrjobs.Client()

    @cached_property
    def http(self) -> httpx.Client:
        return httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.token}"},
            verify=ssl.create_default_context(cafile=self._found.get("ca")),
            timeout=90,
            trust_env=False,
        )

    @property
    def broker_url(self) -> str:
        arranged = json.loads((self.home / "addresses.json").read_text())
        return self.env.get("REDIS_URL") or arranged["broker_url"]

    @cached_property
    def join_token(self) -> str:
        return self.client.join_token("tests")

    def cli(self, *words: object, env=None, **options) -> CompletedProcess[str]:
        return processes.run([*self.program, *words], self.env | dict(env or {}), **options)

    def script(self, text: str, name: str = "job.py") -> Path:
        path = Path(tempfile.mkdtemp(prefix="script-", dir=self.folder)) / name
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def add_node(
        self, name: str, *, slots=2, roots=None, options=(), env=None, wait=True, **more
    ) -> Node:
        """With `wait=False`, call the node's `wait_until_online`: several then start together."""
        node = Node(self, name, slots=slots, roots=roots, options=options, env=env or {}, **more)
        self.nodes[name] = node
        node.launch()
        if wait:
            node.wait_until_online()
        return node

    def add_user(self, name: str, *, scripts=False, staff=False, password=None) -> str:
        """Make an account, and return an API token for it."""
        return self.django(f"""
            from django.contrib.auth.models import Permission, User
            from dashboard import accounts
            user = User.objects.create_user({name!r}, password={password!r}, is_staff={staff!r})
            if {scripts!r}:
                user.user_permissions.add(Permission.objects.get(codename="run_script"))
            print(accounts.issue_token(user)[1])
        """).strip()

    def django(self, code: str) -> str:
        """Run code against the cluster's database, and return what it printed."""
        program = "import mrjobs.site; mrjobs.site.setup()\n" + textwrap.dedent(code)
        return processes.output_of([sys.executable, "-P", "-c", program], self.env)

    def status(self, job: str) -> dict:
        return self.client.job(job).status()

    def attempts(self, job: str) -> list[dict]:
        return self.client.job(job).attempts()

    def node_state(self, name: str) -> str | None:
        return next((n["state"] for n in self.client.nodes() if n["name"] == name), None)

    def part(self, name: str) -> psutil.Process:
        """The process of `up`'s web, coordinator, beat, broker, flower or node."""
        mark = PARTS.get(name, f"mrjobs.cli.service {name}")

        def find() -> psutil.Process | None:
            children = psutil.Process(self.pid).children()
            return next((child for child in children if mark in command_of(child)), None)

        return wait_until(find, f"the {name} process")

    def remove_node(self, name: str) -> None:
        self.nodes.pop(name).stop()
        self.client.forget(name)

    def logs(self) -> str:
        return "\n".join(f"==== {name}\n{node.log()[-6000:]}" for name, node in self.nodes.items())
