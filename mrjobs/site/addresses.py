"""Where a home's own services listen, as `mrjobs up` last arranged it."""

from typing import Self

import msgspec

from mrjobs.errors import MrjobsError
from mrjobs.home import home_folder, write_whole

VERSION = 1
FILE_NAME = "addresses.json"
DATABASE_FILE = "mrjobs.sqlite3"


class Addresses(msgspec.Struct, kw_only=True):
    """Kept across restarts, because joined nodes go on calling the addresses they were given."""

    version: int = VERSION
    ports: dict[str, int] = {}
    broker_url: str = ""  # Of the embedded broker, password included.
    node_broker_url: str = ""  # The same broker as nodes reach it, if that differs.

    @classmethod
    def load(cls) -> Self:
        path = home_folder() / FILE_NAME
        try:
            addresses = msgspec.json.decode(path.read_bytes(), type=cls)
        except FileNotFoundError:
            return cls()
        except msgspec.DecodeError as error:
            raise MrjobsError(f"{path} is damaged ({error}); delete it to pick new ports") from None
        if addresses.version > VERSION:
            raise MrjobsError(f"{path} was written by a newer mrjobs; upgrade this one")
        return addresses

    def save(self) -> None:
        write_whole(home_folder() / FILE_NAME, [msgspec.json.encode(self)], durable=True)
