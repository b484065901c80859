"""What each node held when last asked, so that an error can name the files that are out of reach.

One file for each set of patterns. They are a cache: losing them only makes errors vaguer.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import xxhash

from mrjobs.home import private_folder, write_whole
from mrjobs.jobs import store
from mrjobs.storage.globs import Position

_KEPT_PER_NODE = 32


class _Listing(msgspec.Struct):
    patterns: tuple[str, ...]
    paths: list[str]
    version: int = 1


def remember(node: str, patterns: tuple[str, ...], paths: list[str]) -> None:
    folder = private_folder(store.folder("listings") / node)
    name = xxhash.xxh3_64_hexdigest("\0".join(patterns).encode())
    write_whole(folder / name, [msgspec.msgpack.encode(_Listing(patterns, paths))])
    for stale in _newest_first(folder)[_KEPT_PER_NODE:]:
        stale.unlink(missing_ok=True)


def recall(node: str, patterns: Sequence[str]) -> list[str]:
    """The paths matching `patterns` that the node had. A newer listing overrules an older one."""
    wanted = Position.start(enumerate(patterns))
    found: list[str] = []
    newer: list[str] = []
    for path in _newest_first(store.folder("listings") / node):
        try:
            listing = msgspec.msgpack.decode(path.read_bytes(), type=_Listing)
        except (OSError, msgspec.DecodeError):
            continue
        overruled = Position.start(enumerate(newer))
        matching = (path for path in listing.paths if wanted.enter(path).patterns)
        found += [path for path in matching if not overruled.enter(path).patterns]
        newer += listing.patterns
    return sorted(set(found))


def _newest_first(folder: Path) -> list[Path]:
    times = {}
    for path in folder.glob("[0-9a-f]*"):
        with suppress(FileNotFoundError):  # Both the web server and the coordinator prune here.
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)
