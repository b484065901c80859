"""docker-compose.yml, with each service's own command and environment run as a local process.

Only what Docker would provide is replaced: host names and ports, volumes, and the PostgreSQL image.
"""

import json
import os
import re
import shlex
import shutil
import signal
import sys
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
import yaml

from tests.support.processes import Background, output_of, run
from tests.support.servers import free_port, postgres

CHECKOUT = Path(__file__).parents[2]
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def compose(tmp_path):
    """Runs `docker-compose config` on a copy of the file."""
    program = shutil.which("docker-compose") or pytest.skip("docker-compose is not installed")
    for name in ("docker-compose.yml", "Dockerfile", "Makefile"):
        shutil.copy(CHECKOUT / name, tmp_path)
    return lambda: run([program, "config"], {"PATH": PATH, "HOME": str(tmp_path)}, cwd=tmp_path)


def test_there_is_no_built_in_password(compose):
    refused = compose()
    assert refused.returncode != 0
    assert "make .env" in refused.stderr


class LocalDocker:
    def __init__(self, services: dict, folder: Path, running: ExitStack) -> None:
        self.services, self.folder, self.running = services, folder, running
        self.ports = {name: free_port() for name in services}
        self.image = (CHECKOUT / "Dockerfile").read_text()

    def localise(self, name: str, text: str) -> str:
        text = text.replace("$$", "$").replace("--bind 0.0.0.0", "--bind 127.0.0.1")
        # `setup` listens nowhere: its --port says where the web server does.
        text = re.sub(
            r"--port \d+", f"--port {self.ports['web' if name == 'setup' else name]}", text
        )
        hosts = rf"\b({'|'.join(self.services)}):\d+\b"
        text = re.sub(hosts, lambda found: f"127.0.0.1:{self.ports[found[1]]}", text)
        for volume in self.services[name].get("volumes", ()):
            source, target = (
                volume.split(":")[:2]
                if isinstance(volume, str)
                else map(volume.get, ("source", "target"))
            )
            text = text.replace(target, str(self.volume(source, target)))
        return text

    def volume(self, name: str, mount_point: str) -> Path:
        """Made on first use, from what the image has at that place."""
        folder = self.folder / name
        if not folder.exists():
            folder.mkdir()
            for source, inner in re.findall(
                rf"COPY --chown\S+ (\S+) {mount_point}/(\S+)", self.image
            ):
                (folder / inner).mkdir(exist_ok=True)
                shutil.copy(CHECKOUT / source, folder / inner)
        return folder

    def environment(self, name: str) -> dict[str, str]:
        home = {"MRJOBS_HOME": re.search(r"MRJOBS_HOME=(\S+)", self.image)[1]}
        given = home | self.services[name]["environment"]
        return {"PATH": PATH} | {key: self.localise(name, value) for key, value in given.items()}

    def command(self, name: str, command: str | list[str]) -> list[str]:
        text = command if isinstance(command, str) else shlex.join(command)
        return shlex.split(self.localise(name, text))

    def start(self, name: str) -> Background | None:
        service = self.services[name]
        if name == "postgres":
            url = self.running.enter_context(postgres(service["environment"]["POSTGRES_PASSWORD"]))
            self.ports[name] = urlsplit(url).port
            return None
        command = self.command(name, service["command"])
        process = Background(
            command, self.environment(name), self.folder / f"{name}.log", cwd=self.folder
        )
        process.launch()
        self.running.callback(lambda: print(name, process.log()))
        self.running.callback(process.end, signal.SIGTERM)
        return process

    def is_healthy(self, name: str) -> bool:
        kind, *words = self.services[name]["healthcheck"]["test"]
        command = self.command(name, ["sh", "-c", *words] if kind == "CMD-SHELL" else words)
        return run(command, self.environment(name)).returncode == 0

    def up(self) -> dict[str, Background | None]:
        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        order, started = TopologicalSorter(needs), {}
        order.prepare()
        while ready := order.get_ready():
            started |= {name: self.start(name) for name in ready}
            for name in ready:
                if name == "setup":
                    assert started[name].wait() == 0
                elif process := started[name]:
                    process.wait_for(lambda n=name: self.is_healthy(n), f"{name} to be healthy")
                else:
                    assert self.is_healthy(name)
            order.done(*ready)
        return started


def test_the_services_run_a_job(compose, tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed")
    output_of(["make", ".env"], {"PATH": PATH}, cwd=tmp_path)
    configured = compose()
    assert configured.returncode == 0, configured.stderr

    with ExitStack() as running:
        docker = LocalDocker(yaml.safe_load(configured.stdout)["services"], tmp_path, running)
        started = docker.up()

        def in_web(*words):
            return output_of(["mrjobs", *words], docker.environment("web"))

        def online():
            return [node["state"] for node in json.loads(in_web("nodes", "--json"))] == [
                "online"
            ] * 3

        started["web"].wait_for(online, "three nodes")
        printed = in_web("submit", "wordcount", "data/texts").splitlines()
        words = " ".join(p.read_text() for p in CHECKOUT.glob("examples/data/texts/*")).split()
        assert sum(json.loads(line)["value"] for line in printed) == len(words)

        link = re.search(r"Sign in: (\S+)", started["setup"].log())[1]
        with httpx.Client(follow_redirects=True, timeout=60) as browser:
            browser.post(link, data={"csrfmiddlewaretoken": browser.get(link).cookies["csrftoken"]})
            queues = browser.get(link.split("/sign-in/")[0] + "/flower/broker")
        assert "Broker" in queues.raise_for_status().text
