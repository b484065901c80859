"""What a NameNode knows about files: their status, a folder's contents and where blocks are."""

import errno
from collections.abc import Iterator

from msgspec import Struct, field

from mrjobs.errors import Unreachable
from mrjobs.protocol.files import Block, Stamp
from mrjobs.storage.webhdfs import WebHdfs


class Status(Struct, rename="camel"):
    type: str
    length: int
    modification_time: int
    path_suffix: str = ""
    file_id: int = 0

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.length, self.modification_time * 1_000_000, inode=self.file_id)


class _StatusAnswer(Struct, rename="pascal"):
    file_status: Status


class _Statuses(Struct, rename="pascal"):
    file_status: list[Status]


class _ListAnswer(Struct, rename="pascal"):
    file_statuses: _Statuses


class _Page(Struct, rename="camel"):
    partial_listing: _ListAnswer
    remaining_entries: int


class _PageAnswer(Struct, rename="pascal"):
    directory_listing: _Page


class _Location(Struct):
    offset: int
    length: int
    hosts: list[str]
    names: list[str]
    corrupt: bool = False


class _Locations(Struct, rename="pascal"):
    block_location: list[_Location]


class _LocationsAnswer(Struct, rename="pascal"):
    block_locations: _Locations


class _DataNode(Struct, rename="camel"):
    host_name: str
    ip_addr: str
    xfer_port: int


class _Extent(Struct, rename="camel"):
    num_bytes: int


class _Located(Struct, rename="camel"):
    start_offset: int
    block: _Extent
    locations: list[_DataNode]
    is_corrupt: bool = False


class _LocatedBlocks(Struct, rename="camel"):
    located_blocks: list[_Located]


class _LocatedAnswer(Struct):
    blocks: _LocatedBlocks = field(name="LocatedBlocks")


def _block(offset: int, length: int, replicas: list[tuple[str, str]], corrupt: bool) -> Block:
    # A NameNode reports corrupt replicas only when a block has no others, and then flags it.
    return Block(offset, length, () if corrupt else tuple(sorted(replicas)))


class NameNode:
    """Older versions and gateways lack some calls, and refuse them as invalid arguments."""

    def __init__(self, client: WebHdfs) -> None:
        self._client = client
        self._has_locations_call = True

    def status(self, path: str) -> Status | None:
        try:
            return self._client.call("GET", "GETFILESTATUS", path, _StatusAnswer).file_status
        except OSError as error:
            # No file is below a file, or has a name that HDFS forbids.
            absent = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EINVAL)
            if absent or "is not a directory" in str(error):
                return None
            raise

    def contents(self, folder: str) -> list[Status]:
        try:
            found = list(self._pages(folder))
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            answer = self._client.call("GET", "LISTSTATUS", folder, _ListAnswer)
            found = answer.file_statuses.file_status
        if any(not status.path_suffix for status in found):
            raise NotADirectoryError(errno.ENOTDIR, "it is a file, not a folder")
        return found

    def _pages(self, folder: str) -> Iterator[Status]:
        cursor: dict[str, str] = {}
        seen: set[str] = set()
        while True:
            answer = self._client.call("GET", "LISTSTATUS_BATCH", folder, _PageAnswer, **cursor)
            page = answer.directory_listing.partial_listing.file_statuses.file_status
            yield from page
            if not answer.directory_listing.remaining_entries:
                return
            if not page or page[-1].path_suffix in seen:
                raise Unreachable(f"the NameNode's listing of {folder} does not advance")
            seen.add(page[-1].path_suffix)
            # Spelt `startAfter`, the name is percent-decoded twice, and entries get skipped.
            cursor = {"startafter": page[-1].path_suffix}

    def blocks(self, path: str, offset: int, length: int) -> tuple[Block, ...]:
        """Each replica is its host's name and its `address:port`."""
        span = {"offset": str(offset), "length": str(length)}
        if self._has_locations_call:
            try:
                return self._locations(path, span)
            except OSError as error:
                if error.errno != errno.EINVAL:
                    raise
                self._has_locations_call = False
        return self._located_blocks(path, span)

    def _locations(self, path: str, span: dict[str, str]) -> tuple[Block, ...]:
        answer = self._client.call("GET", "GETFILEBLOCKLOCATIONS", path, _LocationsAnswer, **span)
        return tuple(
            _block(at.offset, at.length, list(zip(at.hosts, at.names, strict=False)), at.corrupt)
            for at in answer.block_locations.block_location
        )

    def _located_blocks(self, path: str, span: dict[str, str]) -> tuple[Block, ...]:
        answer = self._client.call("GET", "GET_BLOCK_LOCATIONS", path, _LocatedAnswer, **span)
        return tuple(
            _block(
                at.start_offset,
                at.block.num_bytes,
                [(node.host_name, f"{node.ip_addr}:{node.xfer_port}") for node in at.locations],
                at.is_corrupt,
            )
            for at in answer.blocks.located_blocks
        )
