"""`make demo`: a cluster of three nodes on this machine, each holding some of the sample texts."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import mrjobs
from mrjobs.cli.serving.supervisor import Part, Supervisor

TEXTS = Path(__file__).parent.parent / "data" / "texts"
NODES = ("node1", "node2", "node3")
MRJOBS = (sys.executable, "-P", "-m", "mrjobs")


def spread_texts(folder: Path) -> None:
    for index, text in enumerate(sorted(TEXTS.iterdir())):
        disk = folder / NODES[index % len(NODES)] / "texts"
        disk.mkdir(parents=True, exist_ok=True)
        shutil.copy(text, disk)


def node_options(folder: Path, name: str) -> list[str]:
    return ["--name", name, "--slots", "1", "--root", f"data={folder / name}:rw"]


def start_server(folder: Path, running: ExitStack) -> str:
    """Start `mrjobs up`, whose own node is the first, and return its sign-in link."""
    command = [*MRJOBS, "up", "--port", "0", *node_options(folder, NODES[0])]
    server = running.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    running.callback(server.terminate)
    for line in server.stdout:
        if line.startswith("Sign in:"):
            return line.split()[2]
    sys.exit(server.wait() or 1)


def join_the_others(folder: Path, client: mrjobs.Client, running: ExitStack) -> None:
    url = json.loads((folder / "home" / "client.json").read_text())["url"]
    environment = os.environ | {"MRJOBS_JOIN_TOKEN": client.join_token("demo")}
    supervisor = running.enter_context(Supervisor(print))
    for name in NODES[1:]:
        command = [*MRJOBS, "node", "--join", url, *node_options(folder, name)]
        supervisor.start(Part(name, command, environment, stop_signal=signal.SIGQUIT))
    while sum(node["state"] == "online" for node in client.nodes()) < len(NODES):
        supervisor.check()
        time.sleep(0.1)


def count_words(client: mrjobs.Client) -> None:
    result = client.submit("wordcount", "data/texts", name="Words in the sample texts").result()
    holders = ", ".join(
        f"{n} on {node}" for node, n in sorted(result.summary.files_by_node.items())
    )
    print(f"\nThe commonest words in {result.summary.files} files ({holders}):\n")
    for word, count in sorted(result, key=lambda pair: -pair[1])[:10]:
        print(f"{count:6}  {word}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=".demo", help="where it keeps its files")
    parser.add_argument("--exit", action="store_true", help="stop once the words are counted")
    options = parser.parse_args()
    folder = options.folder.absolute()
    for name in ("MRJOBS_URL", "MRJOBS_TOKEN", "MRJOBS_ROOTS", "DATABASE_URL", "REDIS_URL"):
        os.environ.pop(name, None)  # They would lead to a real cluster.
    os.environ["MRJOBS_HOME"] = str(folder / "home")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    spread_texts(folder)
    with ExitStack() as running:
        link = start_server(folder, running)
        client = running.enter_context(mrjobs.Client())
        join_the_others(folder, client, running)
        count_words(client)
        command = Path(sys.executable).with_name("mrjobs")
        print(f"\nDashboard:  {link}")
        print(f"Commands:   MRJOBS_HOME={folder / 'home'} {command} ls data")
        if not options.exit:
            print("Ctrl-C stops the cluster.", flush=True)
            signal.pause()


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print()
