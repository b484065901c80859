"""Reading ranges of an HDFS file as it was listed, around DataNodes that are down."""

import io
import os
import posixpath
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

import httpx

from mrjobs.limits import MB
from mrjobs.protocol.files import Block, Stamp
from mrjobs.storage.hosts import canonical
from mrjobs.storage.namenode import NameNode, Status
from mrjobs.storage.store import check_not_changed, gone, reported_as
from mrjobs.storage.webhdfs import TryAgain, WebHdfs

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_REQUEST_BYTES = 32 * MB
# A NameNode goes on sending readers to a dead DataNode for ten minutes, by default.
_SHUN_SECONDS = 60.0


def check_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if block.length and not block.replicas:
            raise OSError(
                f"HDFS has no good copy of its block at byte {block.offset:,} on any live DataNode"
            )


class DataNodes:
    """Reads ranges, and remembers which DataNodes have failed lately. Thread-safe."""

    def __init__(self, client: WebHdfs, namenode: NameNode) -> None:
        self._client = client
        self._namenode = namenode
        self._failed_at: dict[str, float] = {}

    def read(self, address: str, offset: int, length: int) -> bytes:
        """Exactly `length` bytes, which must lie within the file."""
        recent = time.monotonic() - _SHUN_SECONDS
        shunned = [name for name, when in self._failed_at.copy().items() if when > recent]
        parameters: dict[str, str | int] = {"offset": offset, "length": length}
        if shunned:
            parameters["excludedatanodes"] = ",".join(shunned)
        try:
            response = self._client.to_namenode("GET", "OPEN", address, parameters)
        except TryAgain as error:
            self._failed_at.clear()  # Perhaps only those hold the block, and one is back.
            if "No active nodes" in str(error) or "Failed to find datanode" in str(error):
                check_blocks(self._namenode.blocks(address, offset, length))
            raise
        if not response.is_redirect:  # A gateway answers for the DataNodes.
            return _whole(response, length)
        target = self._client.redirect_of(response)
        try:
            return _whole(self._client.send("GET", target), length)
        except TryAgain:
            blocks = self._namenode.blocks(address, offset, length)
            check_blocks(blocks)
            self._shun(target.host, blocks)
            raise

    def _shun(self, host: str, blocks: Iterable[Block]) -> None:
        for replica in (replica for block in blocks for replica in block.replicas):
            if canonical(host) == canonical(replica[0]):
                # The NameNode understands a DataNode only as `address:port`.
                self._failed_at[replica[1]] = time.monotonic()


def _whole(response: httpx.Response, length: int) -> bytes:
    kind = response.headers.get("content-type", "")
    if response.status_code != httpx.codes.OK or not kind.startswith("application/octet-stream"):
        raise TryAgain(f"HTTP {response.status_code} ({kind[:40]}) came in place of the bytes")
    if len(response.content) != length:
        raise TryAgain(f"{len(response.content):,} bytes came in place of {length:,}")
    return response.content


class HdfsFile(io.RawIOBase):
    """HDFS reads by name, so the name is checked to be the listed file's after every read."""

    def __init__(
        self,
        client: WebHdfs,
        namenode: NameNode,
        datanodes: DataNodes,
        address: str,
        stamp: Stamp,
        path: str,
    ) -> None:
        self.name = path
        self._client = client
        self._namenode = namenode
        self._datanodes = datanodes
        self._address = address
        self._stamp = stamp
        self._position = 0
        self._size = 0
        self._follow()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if origin + offset < 0:
            raise OSError("cannot seek to before the start of a file")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer).cast("B")
        data = self._read(len(view))
        view[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._read(_REQUEST_BYTES), b""))

    def _read(self, limit: int) -> bytes:
        length = min(limit, _REQUEST_BYTES, self._size - self._position)
        if length <= 0:
            return b""
        with reported_as(self.name):
            data = self._client.persist(self._address, lambda: self._read_checked(length))
        self._position += length
        return data

    def _read_checked(self, length: int) -> bytes:
        try:
            data = self._datanodes.read(self._address, self._position, length)
        except FileNotFoundError:
            data = b""
        except TryAgain as error:
            if "out of the range" in str(error) or "bytes came" in str(error):
                self._follow()  # If it was truncated, say that.
            raise
        if self._follow() or not data:
            raise TryAgain("it was renamed while it was being read")
        return data

    def _follow(self) -> bool:
        """Check the file against its stamp. True if it was found under a new name."""
        status = self._namenode.status(self._address)
        moved = status is None or status.file_id != self._stamp.inode
        if status is None or moved:
            status = self._find_renamed(replaced=status is not None)
        check_not_changed(self._stamp, status.length, status.stamp.mtime_ns, self.name)
        self._size = status.length
        return moved

    def _find_renamed(self, *, replaced: bool) -> Status:
        folder = posixpath.dirname(self._address)
        try:
            siblings = self._namenode.contents(folder) if self._stamp.inode else []
        except (FileNotFoundError, NotADirectoryError):
            siblings = []
        for status in siblings:
            if status.file_id == self._stamp.inode:
                self._address = posixpath.join(folder, status.path_suffix)
                return status
        raise gone(self.name, replaced=replaced)
