"""`mrjobs service`: one part of the server by itself, for when something else supervises them."""

import os
import socket
import sys
import warnings
from enum import StrEnum
from typing import Annotated

import typer

from mrjobs.errors import MrjobsError, UsageError


class Service(StrEnum):
    SETUP = "setup"
    WEB = "web"
    COORDINATOR = "coordinator"
    BEAT = "beat"
    FLOWER = "flower"
    BROKER_TLS = "broker-tls"


DEFAULT_PORTS = {Service.WEB: 8000, Service.FLOWER: 5555, Service.BROKER_TLS: 6380}


def service(
    part: Annotated[Service, typer.Argument(help="`setup` prepares the database, and exits.")],
    bind: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="8000 for web, 5555 for Flower.")
    ] = None,
    socket_fd: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run one part of the server. `mrjobs up` runs them all."""
    os.umask(0o077)
    if part is Service.SETUP:
        _set_up(f"http://127.0.0.1:{port or DEFAULT_PORTS[Service.WEB]}")
    elif part not in DEFAULT_PORTS:
        _run_celery(part)
    elif socket_fd is not None:
        _serve(part, socket.socket(fileno=socket_fd))
    else:
        from mrjobs.cli.serving.network import listen

        _serve(part, listen(bind, port or DEFAULT_PORTS[part]))


def _set_up(url: str) -> None:
    from mrjobs.cli.serving import bootstrap

    bootstrap.prepare_database()
    if token := os.environ.get("MRJOBS_JOIN_TOKEN"):
        bootstrap.admit_nodes(token, "MRJOBS_JOIN_TOKEN")
    bootstrap.admit_local_clients(url)
    print(f"Sign in: {bootstrap.sign_in_link(url)}")


def _run_celery(part: Service) -> None:
    from mrjobs import site

    # Celery frowns at root, and advises an option that we do not have. No user code runs here.
    warnings.filterwarnings("ignore", module="celery.platforms")
    site.setup()
    from tasks import coordinator

    if part is Service.BEAT:
        coordinator.run_beat()
    else:
        coordinator.run_worker()


def _serve(part: Service, listener: socket.socket) -> None:
    if part is Service.WEB:
        from mrjobs.cli.serving.web import serve
    elif part is Service.FLOWER:
        from mrjobs.cli.serving.monitor import serve
    else:
        from mrjobs.cli.serving.tls_front import serve
    serve(listener)


if __name__ == "__main__":
    try:
        typer.run(service)
    except MrjobsError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
