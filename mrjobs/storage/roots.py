"""`--root NAME=PLACE`: a folder or an HDFS URL, exported under a name."""

import getpass
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, unquote, urlencode

from mrjobs.errors import UsageError
from mrjobs.protocol.files import RootInfo
from mrjobs.storage.names import shown

_NAME_PART = re.compile(r"\w[\w.@+-]*")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_HOST = re.compile(r"(?P<host>\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9_][A-Za-z0-9_.-]*)(:(?P<port>\d{1,5}))?")
# A lone `?` is a wildcard, so only `?KEY=` begins the query.
_QUERY = re.compile(r"\?(?=[A-Za-z._]+=)")
_DEFAULT_PORTS = {"webhdfs": 9870, "swebhdfs": 9871}
_FLAGS = ("rw", "ro", "mirror")


def is_url(text: str) -> bool:
    return _SCHEME.match(text) is not None


def without_credentials(text: str) -> str:
    """A URL without its user and query. Other text is returned as it is."""
    if not is_url(text):
        return text
    return re.sub(r"://[^/]*@", "://", _QUERY.split(text, maxsplit=1)[0], count=1)


@dataclass(frozen=True)
class HdfsUrl:
    """`[s]webhdfs://[USER@]HOST[:PORT][,HOST[:PORT]...]/PATH[?user.name=U][&delegation=TOKEN]`."""

    scheme: str
    namenodes: tuple[str, ...]
    path: str
    user: str
    token: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        scheme, _, rest = text.partition("://")
        if scheme not in _DEFAULT_PORTS:
            raise UsageError(
                f"{scheme}:// is not supported; for HDFS use webhdfs:// or swebhdfs:// "
                "with the NameNode's HTTP port"
            )
        address, *query = _QUERY.split(rest, maxsplit=1)
        authority, _, path = address.partition("/")
        user, _, hosts = authority.rpartition("@")
        # Tokens are base64, where `+` is not a space.
        options = dict(parse_qsl("".join(query).replace("+", "%2B")))
        if options.keys() - {"user.name", "delegation"} or ":" in user:
            raise UsageError(
                f"{without_credentials(text)}: the only credentials are "
                "?user.name=NAME and ?delegation=TOKEN"
            )
        return cls(
            scheme,
            tuple(_namenode(host, scheme) for host in hosts.split(",")),
            "/" + path.strip("/"),
            options.get("user.name") or unquote(user) or _default_user(),
            options.get("delegation") or os.environ.get("MRJOBS_HDFS_TOKEN", ""),
        )

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{','.join(self.namenodes)}"

    @property
    def credentials(self) -> dict[str, str]:
        # Hadoop wants one or the other: a token names its own user.
        return {"delegation": self.token} if self.token else {"user.name": self.user}


def _namenode(text: str, scheme: str) -> str:
    found = _HOST.fullmatch(text)
    if not found or not 0 < int(found["port"] or 1) < 65536:
        raise UsageError(f"{text[:40]!r} is not a NameNode's HOST or HOST:PORT")
    return f"{found['host']}:{found['port'] or _DEFAULT_PORTS[scheme]}"


def _default_user() -> str:
    try:
        return os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "mrjobs"


@dataclass(frozen=True)
class Root:
    """`url` is an absolute folder, or an HDFS URL with its credentials: show `info` instead."""

    name: str
    url: str = field(repr=False)
    writable: bool = False
    mirror: bool = False

    @property
    def shared(self) -> bool:
        return is_url(self.url)

    @property
    def info(self) -> RootInfo:
        location = shown(without_credentials(self.url))
        return RootInfo(self.name, location, self.writable, self.mirror, self.shared)


def parse_root(text: str, node: str) -> Root:
    """Read `NAME=PLACE[:rw][:mirror]`, with `{node}` in the name standing for `node`."""
    name, _, place = text.partition("=")
    flags = set()
    while place.endswith(tuple(f":{flag}" for flag in _FLAGS)):
        place, _, flag = place.rpartition(":")
        flags.add(flag)
    if not place or is_url(name):
        raise UsageError(
            f"a root is NAME=FOLDER or NAME=URL, not {without_credentials(text)!r}", "root"
        )
    name = name.replace("{node}", node).rstrip("/")
    if not all(_NAME_PART.fullmatch(part) for part in name.split("/")):
        raise UsageError(
            f"{name!r} cannot name a root: use letters, digits, '_', '-' and '.', "
            "with '/' between parts, and {node} for this node's name",
            "root",
        )
    if {"ro", "rw"} <= flags:
        raise UsageError(f"the root {name} cannot be both :ro and :rw", "root")
    url = _hdfs_url(place) if is_url(place) else _folder(name, place)
    return Root(name, url, writable="rw" in flags, mirror="mirror" in flags)


def _hdfs_url(place: str) -> str:
    """With the credentials written out, so that every node acts as the same HDFS user."""
    url = HdfsUrl.parse(place)
    return f"{url.origin}{url.path}?{urlencode(url.credentials)}"


def _folder(name: str, place: str) -> str:
    folder = Path(os.path.expanduser(place)).absolute()  # noqa: PTH111 (never raises)
    if not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        hint = "; only :rw and :mirror may follow the folder" if ":" in place else ""
        raise UsageError(f"the root {name} is not a folder: {shown(str(folder))}{hint}", "root")
    return str(folder)
