"""Keeps out a second coordinator. Either kind of lock ends with its holder, however that dies."""

from django.db import connection, connections

from mrjobs.errors import MrjobsError
from mrjobs.home import try_lock

_ADVISORY_KEY = 0x6D726A6F6273  # "mrjobs"


class SoleCoordinator:
    def __init__(self) -> None:
        self._file = try_lock("coordinator")
        # A connection of its own, so that no error in ordinary work closes it and drops the lock.
        is_shared = connection.vendor == "postgresql"
        self._session = connections.create_connection("default") if is_shared else None
        if self._file is None:
            raise MrjobsError("another coordinator is already running in this home")
        self.confirm()

    def confirm(self) -> None:
        """Take the database's lock again if the database has restarted, or raise."""
        if self._session is None:
            return
        if self._session.connection is not None:
            if self._session.is_usable():
                return
            self._session.close()
        with self._session.cursor() as cursor:
            cursor.execute("SELECT pg_try_advisory_lock(%s)", [_ADVISORY_KEY])
            (is_ours,) = cursor.fetchone()
        if not is_ours:
            self._session.close()
            raise MrjobsError("another coordinator is already running on this database")
