"""Which node, if any, is the host that HDFS reports for a block. No name is looked up in DNS."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from mrjobs.home import home_folder

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def _address(host: str) -> _Address | None:
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def canonical(name: str) -> str:
    """A host name or address without scheme, port or brackets, in its one spelling."""
    host = name.strip().rpartition("://")[2].partition("/")[0].lower()
    if host.startswith("["):
        host = host[1:].partition("]")[0]
    elif _address(host) is None and host.rpartition(":")[2].isdigit():
        host = host.rpartition(":")[0]
    address = _address(host)
    return host.rstrip(".") if address is None else str(address)


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return host.partition(".")[0] == "localhost" if address is None else address.is_loopback


def _is_qualified(host: str) -> bool:
    return "." in host and _address(host) is None


def _short(host: str) -> str:
    return host.partition(".")[0] if _is_qualified(host) else host


class HostTable:
    """The lines of files in the format of /etc/hosts: each lists names of one host."""

    def __init__(self, lines: Iterable[Sequence[str]] = ()) -> None:
        self._names: dict[str, set[str]] = defaultdict(set)
        self._addresses: dict[str, set[str]] = defaultdict(set)
        for line in lines:
            names = [canonical(name) for name in line]
            # Block lists point any number of unrelated names at 0.0.0.0.
            if names and names[0] not in ("0.0.0.0", "::"):
                self._names[names[0]].update(names)
                for name in names:
                    self._addresses[name].add(names[0])

    @classmethod
    def parse(cls, *texts: str) -> Self:
        return cls(line.partition("#")[0].split() for text in texts for line in text.splitlines())

    @classmethod
    def load(cls) -> Self:
        """/etc/hosts, and the alias file `hosts` in the home folder."""
        files = (Path("/etc/hosts"), home_folder() / "hosts")
        return cls.parse(
            *(file.read_text("utf-8-sig", errors="replace") for file in files if file.is_file())
        )

    def addresses(self, host: str) -> set[str]:
        return self._addresses.get(host, set())

    def synonyms(self, host: str) -> set[str]:
        """The other names at the host's addresses.

        Names that are merely two steps apart are left out: `10.0.0.5 db.east db` and
        `10.1.0.5 db.west db` are two hosts.
        """
        return {host}.union(*(self._names[address] for address in self.addresses(host)))


class HostMatcher:
    """Matches by name or alias, then through the table, then by short name. Doubt is no match.

    `nodes` gives each node's aliases. `reported` is every replica that will be asked about: with
    it, `db.east` and `db.west` are not both taken for the node `db`.
    """

    def __init__(
        self,
        nodes: Mapping[str, Sequence[str]],
        table: HostTable,
        reported: Iterable[Sequence[str]] = (),
    ) -> None:
        self._table = table
        self._own = {node: set(map(canonical, (node, *more))) for node, more in nodes.items()}
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._by_short: dict[str, set[str]] = defaultdict(set)
        for node, names in self._own.items():
            for name in names:
                self._by_name[name].add(node)
                self._by_short[_short(name)].add(node)
        self._reported: dict[str, set[str]] = defaultdict(set)
        for host in map(canonical, {name for replica in reported for name in replica}):
            self._reported[_short(host)].add(host)
        self._known: dict[tuple[str, ...], str | None] = {}

    def match(self, names: Sequence[str]) -> str | None:
        """The node for one replica, given every name it was reported under, host name first."""
        key = tuple(names)
        if key not in self._known:
            self._known[key] = self._find([canonical(name) for name in names])
        return self._known[key]

    def _find(self, names: list[str]) -> str | None:
        # Every DataNode on the NameNode's machine may be recorded at the same loopback address.
        names = names[:1] + [name for name in names[1:] if not _is_loopback(name)]
        for rule in (self._named, self._in_table, self._same_short_name):
            for name in names:
                if len(found := rule(name)) == 1:
                    return next(iter(found))
        return None

    def _named(self, host: str) -> set[str]:
        return self._by_name.get(host, set())

    def _in_table(self, host: str) -> set[str]:
        names = [name for name in self._table.synonyms(host) if not self._is_ambiguous(name)]
        return set() if self._is_ambiguous(host) else set().union(*map(self._named, names))

    def _is_ambiguous(self, host: str) -> bool:
        """Whether the table gives this short name to hosts in different domains."""
        if _is_qualified(host) or _address(host):
            return False
        full = {n for n in self._table.synonyms(host) if _is_qualified(n) and _short(n) == host}
        return bool(full) and not set.intersection(*map(self._table.addresses, full))

    def _same_short_name(self, host: str) -> set[str]:
        return {
            node
            for name in self._table.synonyms(host)
            if _address(name) is None and not self._is_ambiguous(_short(name))
            for node in self._by_short.get(_short(name), ())
            if not self._is_contradicted(name, node)
        }

    def _is_contradicted(self, host: str, node: str) -> bool:
        short, own = _short(host), self._own[node]
        namesakes = set().union(*map(self._table.synonyms, (host, *own)))
        namesakes.update(self._reported.get(short, ()))
        if sum(_is_qualified(name) and _short(name) == short for name in namesakes) > 1:
            return True
        here = self._table.addresses(host)
        there = {address for name in own for address in self._table.addresses(name)}
        there = {address for address in there if not _is_loopback(address)}
        return bool(here and there) and here.isdisjoint(there)
