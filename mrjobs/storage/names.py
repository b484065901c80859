"""Rules about single file names."""

import re

_MARKERS = re.compile(
    r"_(SUCCESS|FAILURE|temporary|metadata|common_metadata|spark_metadata|delta_log|logs"
    r"|impala_insert_staging|(started|committed)_(vacuum)?\d+)"
)
_MARKER_ENDINGS = (".mtd", "._COPYING_", "_$folder$")


def is_hidden(name: str, asked: str = "") -> bool:
    """Whether wildcards and folders pass over this name.

    `asked` is the wildcard: `.*.crc` plainly asks for dot files, and `*.mtd` for sidecars.
    """
    if name.startswith(".") and not asked.startswith("."):
        return True
    if name.endswith(_MARKER_ENDINGS):
        return not asked.endswith(_MARKER_ENDINGS)
    return name == "lost+found" or (name.startswith("_") and bool(_MARKERS.fullmatch(name)))


def to_bytes(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


def shown(name: str) -> str:
    """The name as valid Unicode: a byte that is not UTF-8 becomes `\\xNN`."""
    return name if name.isascii() else to_bytes(name).decode("utf-8", "backslashreplace")


def is_plain(name: str) -> bool:
    """Whether this is one step down from a folder, and so cannot lead out of it."""
    return name not in ("", ".", "..") and "/" not in name and "\0" not in name


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name and folder[-1] != "/" else folder + name
