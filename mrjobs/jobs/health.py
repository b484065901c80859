"""Whether the database, the broker and the coordinator are working."""

import time

import redis
from django.conf import settings
from django.db import DatabaseError

from mrjobs.jobs import store
from mrjobs.jobs.models import Node


def mark_coordinator_alive() -> None:
    (store.folder("run") / "last-tick").touch()


def check() -> dict[str, bool]:
    return {"database": _database(), "broker": _broker(), "coordinator": coordinator_is_alive()}


def coordinator_is_alive() -> bool:
    """True if it has handled a tick lately, which also vouches for beat."""
    try:
        age = time.time() - (store.folder("run") / "last-tick").stat().st_mtime
    except FileNotFoundError:
        return False
    return bool(age < settings.MRJOBS_LEASE_SECONDS)


def _database() -> bool:
    try:
        Node.objects.exists()
    except DatabaseError:
        return False
    return True


def _broker() -> bool:
    try:
        return bool(store.courier().redis.ping())
    except redis.RedisError:
        return False
