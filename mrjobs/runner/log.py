"""What a script printed, within a fixed size."""

import codecs
from collections.abc import Callable

from mrjobs.limits import LOG_BYTES_PER_ATTEMPT

# Less room for the line that says what was left out.
HALF = LOG_BYTES_PER_ATTEMPT // 2 - 64


class Log:
    """Keeps the beginning and the end. `echo` is given all of it, as it arrives."""

    def __init__(self, echo: Callable[[str], None] | None = None) -> None:
        self.size = 0
        self._head = b""
        self._tail = b""
        self._echo = echo
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, content: bytes) -> None:
        room = HALF - len(self._head)
        self._head += content[:room]
        self._tail = (self._tail + content[room:])[-HALF:]
        self.size += len(content)
        if self._echo and (text := self._decoder.decode(content)):
            self._echo(text)

    def __str__(self) -> str:
        head, tail = self._head, self._tail
        dropped = self.size - len(head) - len(tail)
        gap = f"\n[{dropped:,} bytes of log left out]\n".encode() if dropped > 0 else b""
        # PostgreSQL refuses NUL in text.
        return (head + gap + tail).decode(errors="replace").replace("\0", "\ufffd")
