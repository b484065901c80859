"""Dataset patterns as text: their syntax, and which roots they concern. Nothing here does I/O."""

from collections.abc import Iterable

from mrjobs.errors import UsageError
from mrjobs.protocol.files import RootInfo
from mrjobs.storage.globs import Position, has_wildcard, spell_out, split_pattern
from mrjobs.storage.names import is_within, shown
from mrjobs.storage.roots import HdfsUrl, is_url, without_credentials


def normalise(pattern: str) -> str:
    """The one spelling of a pattern in the cluster's namespace."""
    if is_url(pattern):
        raise UsageError(
            f"{without_credentials(pattern)!r} is a URL; on a cluster, export it with "
            "--root NAME=URL and begin the dataset with NAME",
            "datasets",
        )
    if pattern.startswith(("/", "~/")):
        raise UsageError(
            f"{pattern!r} is a path on one machine; on a cluster, a dataset begins with the name "
            "of a root (`mrjobs nodes` lists them)",
            "datasets",
        )
    parts = split_pattern(pattern)
    if not parts:
        raise UsageError("a dataset cannot be empty: name a root, a folder or a glob", "datasets")
    clean = shown("/".join(parts))
    spell_out(clean)  # Refuses what is hidden in braces.
    return clean


def is_literal(pattern: str) -> bool:
    """Whether it can only be one file or folder, so that finding nothing is an error."""
    return not has_wildcard(HdfsUrl.parse(pattern).path if is_url(pattern) else pattern)


def could_match(pattern: str, root_name: str) -> bool:
    """Whether a root of this name could hold a file that the pattern matches."""
    if not has_wildcard(pattern):
        path = "/".join(split_pattern(pattern))
        return is_within(path, root_name) or is_within(root_name, path)
    return bool(Position.start([(0, pattern)]).enter(root_name))


def root_of(path: str, roots: Iterable[RootInfo]) -> RootInfo | None:
    """The root that a dataset path lies in; the innermost, if their names nest."""
    around = (root for root in roots if is_within(path, root.name))
    return max(around, key=lambda root: len(root.name), default=None)
