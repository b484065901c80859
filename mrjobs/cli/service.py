"""`mrjobs service`: one part of the server by itself, for when something else supervises them."""

import os
import socket
import warnings

import click

from mrjobs.cli import errors_as_exit_status

PARTS = ("setup", "web", "coordinator", "beat", "flower", "broker-tls")
DEFAULT_PORTS = {"web": 8000, "flower": 5555, "broker-tls": 6380}


@click.command()
@click.argument("part", type=click.Choice(PARTS))
@click.option("--bind", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1.")
@click.option(
    "--port", type=click.IntRange(1, 65535), metavar="PORT", help="Default: web 8000, flower 5555."
)
@click.option("--socket-fd", type=int, hidden=True)
def service(part: str, bind: str, port: int | None, socket_fd: int | None) -> None:
    """Run one part of the server, where `up` runs them all.

    `setup` prepares the database, admits MRJOBS_JOIN_TOKEN, prints a sign-in link and exits.
    """
    os.umask(0o077)
    if part == "setup":
        _set_up(port)
    elif part not in DEFAULT_PORTS:
        _run_celery(part)
    elif socket_fd is not None:
        _serve(part, socket.socket(fileno=socket_fd))
    else:
        from mrjobs.cli.serving.network import listen

        _serve(part, listen(bind, port or DEFAULT_PORTS[part]))


def _set_up(port: int | None) -> None:
    from mrjobs.cli.serving import bootstrap

    bootstrap.prepare_database()
    if token := os.environ.get("MRJOBS_JOIN_TOKEN"):
        bootstrap.admit_nodes(token, "MRJOBS_JOIN_TOKEN")
    # Beside a running `up`, this is how to get a new link, and must not misdirect its clients.
    url = None if port else bootstrap.told_to_clients("url")
    if not url:
        url = f"http://127.0.0.1:{port or DEFAULT_PORTS['web']}"
        bootstrap.admit_local_clients(url)
    print(f"Sign in: {bootstrap.sign_in_link(url)}")


def _run_celery(part: str) -> None:
    from mrjobs import site

    # Celery's warnings advise options and settings that our operators do not have.
    warnings.filterwarnings("ignore", module="celery")
    site.setup()
    from tasks import coordinator

    if part == "beat":
        coordinator.run_beat()
    else:
        coordinator.run_worker()


def _serve(part: str, listener: socket.socket) -> None:
    if part == "web":
        from mrjobs.cli.serving.web import serve
    elif part == "flower":
        from mrjobs.cli.serving.monitor import serve
    else:
        from mrjobs.cli.serving.tls_front import serve
    serve(listener)


if __name__ == "__main__":
    with errors_as_exit_status():
        service()
