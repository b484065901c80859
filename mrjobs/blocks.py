"""Sending many small pieces in few writes."""

from collections.abc import Iterable, Iterator


def in_blocks(chunks: Iterable[bytes], at_least: int) -> Iterator[bytes]:
    """The same bytes, in blocks of which only the last may be short. None is empty."""
    held: list[bytes] = []
    size = 0
    for chunk in chunks:
        held.append(chunk)
        size += len(chunk)
        if size >= at_least:
            yield b"".join(held)
            held, size = [], 0
    if size:
        yield b"".join(held)
