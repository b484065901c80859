"""A real HDFS on loopback: one NameNode and three DataNodes. `.ci/hadoop` installs what it needs.

It has a client of its own, so that tests do not set up their files with the code under test.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import httpx

JARS = Path(os.environ.get("MRJOBS_TEST_HADOOP", "~/.cache/mrjobs/hadoop")).expanduser() / "lib"
DATANODES = ("127.0.0.1", "127.0.0.2", "127.0.0.3")
BLOCK = 1024 * 1024
SUPERUSER = "hdfs"

_WEB_JARS = [
    Path(f"/usr/share/java/{name}.jar")
    for name in (
        *(f"jetty9-{part}" for part in ("server", "http", "io", "util", "util-ajax", "servlet")),
        *(f"jetty9-{part}" for part in ("security", "webapp", "xml")),
        *(f"jersey1-{part}" for part in ("core", "server", "servlet")),
        *(f"jackson-{part}" for part in ("core", "databind", "annotations")),
        *("servlet-api", "jsr311-api", "commons-codec", "httpclient", "httpcore", "jaxb-api"),
    )
]
_LOGGING = """log4j.rootLogger=WARN,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
"""
_SERVER = "org.apache.hadoop.hdfs.server"


def is_installed() -> bool:
    return bool(shutil.which("java")) and JARS.is_dir() and all(j.exists() for j in _WEB_JARS)


def _free_addresses(host: str, count: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server((host, 0))) for _ in range(count)]
        return [f"{host}:{server.getsockname()[1]}" for server in servers]


class Hadoop:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._daemons: dict[str, subprocess.Popen[bytes]] = {}
        self._web: dict[str, str] = {}
        self._http = httpx.Client(trust_env=False, timeout=60)
        rpc, self.namenode, https = _free_addresses("127.0.0.1", 3)
        self._settings = {
            "fs.defaultFS": f"hdfs://{rpc}",
            "hadoop.tmp.dir": folder / "tmp",
            "dfs.namenode.rpc-address": rpc,
            "dfs.namenode.http-address": self.namenode,
            "dfs.namenode.https-address": https,
            "dfs.namenode.name.dir": folder / "names",
            "dfs.namenode.datanode.registration.ip-hostname-check": "false",
            "dfs.namenode.redundancy.considerLoad": "false",
            "dfs.namenode.heartbeat.recheck-interval": 500,
            "dfs.namenode.safemode.extension": 0,
            "dfs.client.use.datanode.hostname": "true",
            "dfs.client.retry.window.base": 100,
            "dfs.datanode.use.datanode.hostname": "true",
            "dfs.heartbeat.interval": 1,
            "dfs.blocksize": BLOCK,
            "dfs.replication": 2,
            "dfs.ls.limit": 3,
        }

    def start(self) -> None:
        for app in ("hdfs", "datanode", "static"):
            (self._folder / "resources/webapps" / app).mkdir(parents=True)
        (self._folder / "resources/log4j.properties").write_text(_LOGGING)
        self._configure("namenode", {})
        for host in DATANODES:
            kinds = ("address", "http.address", "https.address", "ipc.address")
            own = dict(zip(kinds, _free_addresses(host, 4), strict=True))
            self._web[host] = own["http.address"]
            own |= {"hostname": host, "data.dir": str(self._folder / host / "blocks")}
            self._configure(host, {f"dfs.datanode.{key}": value for key, value in own.items()})
        self._java("namenode", "namenode.NameNode", "-format", "-nonInteractive").wait(120)
        self._java("namenode", "namenode.NameNode")
        self.heal()

    def heal(self) -> None:
        """Start the DataNodes that are not running, and wait until all are live."""
        stopped = [host for host in DATANODES if host not in self._daemons]
        for host in stopped:
            self._java(host, "datanode.DataNode")
        # The NameNode may never have noticed that they were gone, so ask them too.
        self._wait(lambda: all(map(self._is_registered, stopped)))
        self.wait_for_live(len(DATANODES))

    def _is_registered(self, host: str) -> bool:
        beans = self._beans(self._web[host], "DataNode,name=DataNodeInfo")
        return any("RUNNING" in bean.get("BPServiceActorInfo", "") for bean in beans)

    def _beans(self, address: str, name: str) -> list[dict]:
        query = {"qry": f"Hadoop:service={name}"}
        return self._http.get(f"http://{address}/jmx", params=query).json()["beans"]

    def stop(self, *daemons: str) -> None:
        for name in daemons or list(self._daemons):
            process = self._daemons.pop(name)
            process.kill()
            process.wait()

    def wait_for_live(self, count: int) -> None:
        def is_so() -> bool:
            beans = self._beans(self.namenode, "NameNode,name=FSNamesystemState")
            return [bean["NumLiveDataNodes"] for bean in beans] == [count]

        self._wait(is_so)

    def _wait(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline:
            for name, process in self._daemons.items():
                assert process.poll() is None, (self._folder / name / "log").read_text()
            with contextlib.suppress(httpx.TransportError, ValueError):
                if condition():
                    return
            time.sleep(0.1)
        raise TimeoutError(f"HDFS did not get there; its logs are in {self._folder}")

    def _configure(self, daemon: str, own: dict[str, str]) -> None:
        properties = "".join(
            f"<property><name>{key}</name><value>{value}</value></property>"
            for key, value in (self._settings | own).items()
        )
        (self._folder / daemon).mkdir()
        for name in ("hdfs-site.xml", "core-site.xml"):
            (self._folder / daemon / name).write_text(
                f"<configuration>{properties}</configuration>"
            )

    def _java(self, daemon: str, main: str, *arguments: str) -> subprocess.Popen[bytes]:
        own = self._folder / daemon
        # The client runtime bundles copies of other jars; only its shaded protobuf is wanted.
        jars = sorted(JARS.glob("*.jar"), key=lambda jar: ("client-runtime" in jar.name, jar.name))
        class_path = ":".join(map(str, (own, self._folder / "resources", *jars, *_WEB_JARS)))
        command = [
            *("java", "-Xmx160m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            *("-Djava.net.preferIPv4Stack=true", f"-Djava.io.tmpdir={own}"),
            *("-cp", class_path, f"{_SERVER}.{main}", *arguments),
        ]
        environment = os.environ | {"LC_ALL": "C.UTF-8", "HADOOP_USER_NAME": SUPERUSER}
        with (own / "log").open("ab") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        self._daemons[daemon] = process
        return process

    def url(self, path: str, user: str = SUPERUSER) -> str:
        return f"webhdfs://{self.namenode}{path}?user.name={user}"

    def request(
        self, method: str, op: str, path: str, content: bytes | None = None, **options: str | int
    ) -> httpx.Response:
        response = self._http.request(
            method,
            f"http://{self.namenode}/webhdfs/v1{quote(path)}",
            params={"op": op, "user.name": SUPERUSER, **options},
        )
        if response.is_redirect:
            response = self._http.request(method, response.headers["location"], content=content)
        assert response.is_success, response.text
        return response

    def write(self, path: str, content: bytes, **options: str | int) -> None:
        self.request("PUT", "CREATE", path, content, overwrite="true", **options)

    def holders(self, path: str) -> list[list[str]]:
        """The hosts of each block."""
        found = self.request("GET", "GETFILEBLOCKLOCATIONS", path).json()
        return [sorted(block["hosts"]) for block in found["BlockLocations"]["BlockLocation"]]
