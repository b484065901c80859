"""`mrjobs node`: add this host to a cluster."""

import contextlib
import logging
import os
import re
import socket
import sys
from functools import partial
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

import click

from mrjobs.cli import errors_as_exit_status
from mrjobs.errors import MrjobsError, UsageError
from mrjobs.home import home_folder
from mrjobs.node.config import NodeConfig
from mrjobs.protocol.options import check_node_name, parse_size
from mrjobs.runner.descriptors import allow_many_open_files
from mrjobs.storage.roots import parse_root, without_credentials

TOKEN_VARIABLE = "MRJOBS_JOIN_TOKEN"
ROOTS_VARIABLE = "MRJOBS_ROOTS"
SECRET_VARIABLES = re.compile(r"MRJOBS_(.*_)?(TOKEN|KEY|ROOTS|PASSWORD|AUTH)|(DATABASE|REDIS)_URL")

Texts = tuple[str, ...]

_many = partial(click.option, multiple=True)
_size = partial(click.option, metavar="SIZE", callback=lambda _, option, text: _bytes(option, text))


@click.command()
@click.option("--join", required=True, metavar="URL", help="The cluster's web address.")
@click.option(
    "--token",
    envvar=TOKEN_VARIABLE,
    show_envvar=True,
    default="",
    help="From `mrjobs nodes token`.",
)
@click.option("--name", metavar="HOST", help="This node's name; by default the host's.")
@click.option("--slots", type=click.IntRange(0, 4096), help="Tasks at once; by default one a core.")
@_many("--root", metavar="NAME=DIR", help="Export a folder or an HDFS URL; add :rw or :mirror.")
@click.option("--bind", default="127.0.0.1", metavar="ADDRESS", help="Where to serve its files.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default a free one.")
@click.option("--advertise", default="", metavar="HOST[:PORT]", help="How other hosts reach it.")
@_many("--alias", "aliases", metavar="NAME", help="Another name that HDFS has for this host.")
@click.option("--local-only", is_flag=True, help="Map its own files, and run nothing else.")
@_size("--memory", help="The most memory for one task.")
@_size("--scratch-max", help="The most disk for jobs' intermediate data.")
@_size("--cache-max", default="10GB", show_default=True, help="Disk for side inputs.")
@_size("--reuse-max", default="20GB", show_default=True, help="Disk for kept map output.")
@_size("--min-free", help="Pause below this much free disk; by default 1GB.")
@_many("--allow", metavar="PATH", help="Let scripts read this, or connect to tcp:PORT.")
@_many("--env", metavar="NAME", help="Pass this environment variable on to scripts.")
def node(
    join: str,
    token: str,
    name: str | None,
    slots: int | None,
    root: Texts,
    bind: str,
    allow: Texts,
    env: Texts,
    **settings: Any,
) -> None:
    """Add this host to a cluster, and run its tasks until stopped."""
    from mrjobs.runner.process import core_count

    name = check_node_name(name or socket.gethostname())
    roots = [*root, *filter(None, os.environ.get(ROOTS_VARIABLE, "").splitlines())]
    ports = [entry for entry in allow if entry.startswith("tcp:")]
    config = NodeConfig(
        name=name,
        server=_checked_url(join),
        token=_checked_token(token),
        home=home_folder(),
        slots=core_count() if slots is None else slots,
        roots=tuple(parse_root(text, name) for text in roots),
        bind=bind.strip("[]"),
        allowed_paths=tuple(_existing(entry) for entry in allow if entry not in ports),
        allowed_ports=tuple(map(_port, ports)),
        environment={variable: _value(variable) for variable in env},
        **settings,
    )
    _hide_secrets(token, list(filter(_holds_credentials, root)))
    _run(config)


def _run(config: NodeConfig) -> NoReturn:
    from mrjobs.node.daemon import Daemon, Ending
    from tasks.node import consume

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("mrjobs").setLevel(logging.INFO)
    allow_many_open_files()
    try:
        ending = Daemon(config, consume).run()
    except OSError as error:
        raise MrjobsError(f"cannot use {config.folder}: {error}") from None
    logging.shutdown()
    if ending is Ending.RESTART:
        os.execv(sys.executable, sys.orig_argv)
    os._exit(0)  # Without waiting for threads that are stuck on a disk or the network.


def _hide_secrets(token: str, roots: list[str]) -> None:
    """Anyone on a host can read a command line, so start again with the secrets left out of it."""
    secrets = [("--token", token), *(("--root", text) for text in roots)]
    arguments = list(sys.orig_argv)
    for option, value in secrets:
        arguments = [each for each in arguments if each != f"{option}={value}"]
        for index in reversed(range(len(arguments) - 1)):
            if arguments[index : index + 2] == [option, value]:
                del arguments[index : index + 2]
    if arguments != sys.orig_argv:
        more = "\n".join([*roots, os.environ.get(ROOTS_VARIABLE, "")])
        os.execve(
            sys.executable, arguments, os.environ | {TOKEN_VARIABLE: token, ROOTS_VARIABLE: more}
        )


def _holds_credentials(root: str) -> bool:
    place = root.partition("=")[2]
    return without_credentials(place) != place


def _checked_url(text: str) -> str:
    with contextlib.suppress(ValueError):
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.username:
            return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"
    raise UsageError("--join takes the cluster's web address, such as http://HOST:8000", "join")


def _checked_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token.strip()):
        problem = f"give a join token with --token or {TOKEN_VARIABLE}"
        raise UsageError(f"{problem}; `mrjobs nodes token` prints one", "token")
    return token.strip()


def _bytes(option: click.Parameter, text: str | None) -> int | None:
    return None if text is None else parse_size(text, option.name or "")


def _existing(text: str) -> Path:
    path = Path(text).expanduser().absolute()
    if not path.exists():
        raise UsageError(f"--allow {text}: there is no such file or folder", "allow")
    return path


def _port(text: str) -> int:
    if not re.fullmatch(r"tcp:\d{1,5}", text, re.ASCII) or not 0 < int(text[4:]) < 65536:
        raise UsageError(f"--allow {text}: a port is a number, as in tcp:443", "allow")
    return int(text[4:])


def _value(variable: str) -> str:
    if SECRET_VARIABLES.fullmatch(variable):
        raise UsageError(f"--env {variable} would give scripts one of the cluster's secrets", "env")
    if variable not in os.environ:
        shown = variable.partition("=")[0]
        raise UsageError(f"--env takes the name of a variable that is set; {shown} is not", "env")
    return os.environ[variable]


if __name__ == "__main__":
    with errors_as_exit_status():
        node.main(prog_name="mrjobs node")
