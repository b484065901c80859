"""Letting hosts in, and taking them out."""

import hashlib
import secrets
import shutil
import time

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from mrjobs.errors import UsageError
from mrjobs.jobs import store
from mrjobs.jobs.models import JoinToken, Node
from mrjobs.jobs.models.fields import encode
from mrjobs.jobs.submission import Conflict
from mrjobs.protocol.messages import Join
from mrjobs.protocol.options import check_node_name
from mrjobs.version import __version__

_PREFIX_LENGTH = 12


def issue_token(label: str = "", *, replace: bool = False, token: str | None = None) -> str:
    """Store a join token, new unless given. With `replace`, others of that label stop working."""
    token = token or f"mrn_{secrets.token_hex(24)}"
    if replace:
        JoinToken.objects.filter(label=label).exclude(digest=_digest(token)).delete()
    JoinToken.objects.get_or_create(
        digest=_digest(token), defaults={"label": label, "prefix": token[:_PREFIX_LENGTH]}
    )
    return token


def revoke_token(token: str) -> None:
    """Refuse further joins with a token, given whole or by its prefix. Joined nodes stay."""
    named = JoinToken.objects.filter(prefix=token[:_PREFIX_LENGTH])
    if not named.exists():
        raise UsageError(f"no join token starts with {token[:_PREFIX_LENGTH]!r}", "token")
    named.filter(revoked_at=None).update(revoked_at=timezone.now())


def check_token(token: str) -> None:
    known = JoinToken.objects.filter(digest=_digest(token)).first()
    if known is None or known.revoked_at:
        problem = "has been revoked" if known else "is wrong"
        raise PermissionDenied(f"the join token {problem}; `mrjobs nodes token` prints a new one")


def join(request: Join) -> Node:
    """Record a node's new incarnation. It counts as online from its first heartbeat."""
    name = request.info.name
    if request.version != __version__:
        raise Conflict(f"this node runs mrjobs {request.version}, but the server {__version__}")
    check_node_name(name)
    info = encode(request.info)
    with transaction.atomic():
        defaults = {"incarnation": 0, "info_data": info}
        node, _ = Node.objects.select_for_update().get_or_create(name=name, defaults=defaults)
        _check_same_host(node, request.identity)
        if not request.process or node.process != request.process:
            # The clock keeps the number rising even when the name was forgotten in between.
            node.incarnation = max(node.incarnation + 1, time.time_ns() // 1_000_000)
            node.identity, node.process = request.identity[:100], request.process[:100]
            node.info_data, node.drain_requested = info, False
            node.joined_at = node.seen_at = timezone.now()
            node.save()
    return node


def drain(node: Node) -> None:
    """Have a node finish its running tasks and exit."""
    if node.state == Node.State.OFFLINE:
        raise Conflict(f"{node.name} is offline already")
    Node.objects.filter(name=node.name).update(drain_requested=True, state=Node.State.DRAINING)
    node.refresh_from_db()
    _wake()


def forget(node: Node) -> None:
    """Remove a host, so that jobs no longer expect its files. If it is running, it exits."""
    Node.objects.filter(name=node.name).delete()
    shutil.rmtree(store.folder("listings") / node.name, ignore_errors=True)
    _wake()


def _check_same_host(node: Node, identity: str) -> None:
    if node.identity != identity and node.state != Node.State.OFFLINE:
        raise Conflict(
            f"a node named {node.name} is already in the cluster; choose another --name, or "
            f"remove it with `mrjobs nodes forget {node.name}`"
        )


def _wake() -> None:
    transaction.on_commit(lambda: store.courier().wake(""))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
