"""Roots, and the files that a listing finds in them. Paths are dataset paths: `logs/a/b.gz`."""

from msgspec import Struct

OUTPUT_MANIFEST = "_manifest.json"


class RootInfo(Struct, frozen=True):
    """A root as its node announces it. Holds no credential."""

    name: str  # With `{node}` filled in, so it may contain slashes: `logs/web1`.
    location: str
    writable: bool = False
    mirror: bool = False
    shared: bool = False  # Not on the node's own disk (HDFS), so any node can open it.


class Stamp(Struct, frozen=True, array_like=True):
    """One copy of a file as it was listed: enough to tell growth and renaming from replacement."""

    size: int
    mtime_ns: int = 0
    ctime_ns: int = 0
    inode: int = 0
    tail: int = 0  # A hash of the last bytes before `size`.
    raw_path: bytes | None = None  # Set only when the name is not UTF-8 and had to be escaped.
    ends: int = 0  # A hash of more bytes, at both ends; 0 if `tail` covers them all.


class Block(Struct, frozen=True, array_like=True):
    """A range of a shared file. Each replica is every name that its host was reported under."""

    offset: int
    length: int
    replicas: tuple[tuple[str, ...], ...]


class FileEntry(Struct, frozen=True, array_like=True):
    path: str
    stamp: Stamp
    patterns: tuple[int, ...]  # Which of the listing's patterns matched it.
    blocks: tuple[Block, ...] | None = None  # None unless the root is shared.


class OutputFile(Struct, frozen=True):
    name: str
    size: int
    node: str = ""


class OutputManifest(Struct, frozen=True, kw_only=True):
    """`_manifest.json`: every file of an `--output` folder, whichever node it is on."""

    version: int = 1
    job: str
    files: tuple[OutputFile, ...]


class Listing(Struct, frozen=True, kw_only=True):
    """What one node holds of some patterns."""

    files: list[FileEntry] = []
    # Patterns without wildcards that name something here, if only an empty folder.
    present: tuple[int, ...] = ()
    # Files that a matched output folder's manifest promises, with the patterns they match.
    promised: dict[str, tuple[int, ...]] = {}
    missed_by_case: tuple[str, ...] = ()
    passed_over: tuple[str, ...] = ()  # What a wildcard matched but is no file to read, and why.
    output_exists: bool = False


class Entry(Struct, frozen=True):
    """One name in a folder, for browsing."""

    name: str
    is_folder: bool
    size: int = 0
    mtime_ns: int = 0


class DataFile(Struct, frozen=True, array_like=True):
    """A file of the whole namespace, with every node that listed it."""

    path: str
    size: int
    copies: dict[str, Stamp]
    shared: bool = False  # If so, `copies` names the nodes that export the root.
    holders: tuple[str, ...] = ()  # Nodes with the bytes on their own disks, most bytes first.
