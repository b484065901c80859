"""How a node was asked to run, and the little that it remembers between runs."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import msgspec

from mrjobs.errors import UsageError
from mrjobs.home import write_whole
from mrjobs.limits import GB
from mrjobs.storage.roots import Root

FOLDER_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class NodeConfig:
    name: str
    server: str
    token: str = field(repr=False)
    home: Path
    slots: int
    roots: tuple[Root, ...] = ()
    bind: str = "127.0.0.1"
    port: int = 0
    advertise: str = ""
    aliases: tuple[str, ...] = ()
    local_only: bool = False
    memory: int | None = None
    scratch_max: int | None = None
    cache_max: int = 10 * GB
    reuse_max: int = 20 * GB
    min_free: int | None = None
    allowed_paths: tuple[Path, ...] = ()
    allowed_ports: tuple[int, ...] = ()
    environment: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def folder(self) -> Path:
        return self.home / "nodes" / self.name


class Identity(msgspec.Struct, frozen=True):
    """`node.json`. Its version is that of everything in the node's folder."""

    version: int
    identity: str
    port: int = 0  # Of its last file server: other nodes may still hold that address.

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "node.json"
        try:
            known = msgspec.json.decode(path.read_bytes(), type=cls)
        except FileNotFoundError:
            return cls(FOLDER_VERSION, secrets.token_hex(16))
        except msgspec.DecodeError:
            raise UsageError(f"{path} is damaged; delete it to join as a new host") from None
        if known.version > FOLDER_VERSION:
            raise UsageError(f"{folder} was written by a newer mrjobs; upgrade, or delete it")
        return known

    def save(self, folder: Path) -> None:
        write_whole(folder / "node.json", [msgspec.json.encode(self)], durable=True)
