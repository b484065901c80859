"""Getting a home ready to serve: its database, its first administrator and its tokens.

Models are imported inside the functions, because they need `prepare_database` to have run.
"""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from mrjobs import site
from mrjobs.client.server import CLIENT_FILE, CLIENT_FILE_VERSION
from mrjobs.errors import MrjobsError, UsageError
from mrjobs.home import home_folder, write_whole
from mrjobs.runner import tls

if TYPE_CHECKING:
    from django.db.migrations.loader import MigrationLoader

SHORTEST_TOKEN = 32


def check_broker(url: str) -> None:
    import redis

    url = tls.verified_broker_url(url)
    try:
        with redis.Redis.from_url(url, socket_timeout=5, socket_connect_timeout=5) as broker:
            broker.ping()
    except (redis.RedisError, ValueError) as error:
        raise MrjobsError(f"cannot use the broker at REDIS_URL: {error}") from None


def prepare_database() -> None:
    """Load Django, and bring the database up to this version."""
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import call_command
    from django.db import DatabaseError, connection
    from django.db.migrations.executor import MigrationExecutor

    try:
        site.setup()
        if connection.vendor == "sqlite":
            _create_privately(Path(connection.settings_dict["NAME"]))
        executor = MigrationExecutor(connection)
        _refuse_newer(executor.loader)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except ImproperlyConfigured as error:
        raise UsageError(str(error)) from None
    except (DatabaseError, OSError) as error:
        raise MrjobsError(f"cannot use the database: {error}") from None


def close_database() -> None:
    from django.db import connection

    connection.close()


def admit_nodes(token: str, label: str) -> None:
    """Make this the one valid join token with that label."""
    from mrjobs.jobs import nodes

    if len(token) < SHORTEST_TOKEN:
        raise UsageError(f"{label} must have at least {SHORTEST_TOKEN} characters")
    nodes.issue_token(label, replace=True, token=token)


def admit_local_clients(url: str) -> None:
    """Tell clients that share this home where the server is, and give them a token.

    The token is kept while it is valid, so that a client waiting for a job outlasts a restart.
    """
    from dashboard import accounts

    token = told_to_clients("token")
    if accounts.user_of_token(token) is None:
        _, token = accounts.issue_token(accounts.first_administrator(), "commands on the server")
    content = {"version": CLIENT_FILE_VERSION, "url": url, "token": token}
    if authority := tls.authority():
        content["ca"] = str(Path(authority).absolute())
    write_whole(home_folder() / CLIENT_FILE, [json.dumps(content).encode()], durable=True)


def told_to_clients(key: str) -> str:
    """What `admit_local_clients` last wrote, or nothing."""
    try:
        return str(json.loads((home_folder() / CLIENT_FILE).read_bytes())[key])
    except (OSError, ValueError, KeyError, TypeError):
        return ""


def sign_in_link(url: str) -> str:
    from django.conf import settings

    from dashboard import accounts

    code = accounts.issue_link(accounts.first_administrator())
    return f"{settings.MRJOBS_PUBLIC_URL or url}/sign-in/{code}/"


def not_ready(node: str, since: float) -> str:
    """What a job submitted now would have to wait for, or nothing."""
    from mrjobs.jobs import health
    from mrjobs.jobs.models import Node

    joined = Node.objects.filter(name=node, joined_at__gte=datetime.fromtimestamp(since, UTC))
    if not joined.exists():
        return f"the node {node} to join"
    if not health.coordinator_is_alive():
        return "the coordinator"
    if joined.filter(state=Node.State.OFFLINE).exists():
        return f"a heartbeat from the node {node}"
    return ""


def _create_privately(database: Path) -> None:
    # SQLite gives its journal files the mode of this one.
    if not database.exists():
        database.touch(0o600)


def _refuse_newer(loader: "MigrationLoader") -> None:
    on_disk = loader.disk_migrations or {}
    for app, name in loader.applied_migrations or ():
        if app in ("jobs", "dashboard") and (app, name) not in on_disk:
            raise MrjobsError(
                f"the database was last used by a newer mrjobs (it has {app}.{name}); "
                "upgrade this one"
            )
