"""A folder in HDFS as a store."""

import errno
import io
import os
import posixpath
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

import httpx
from msgspec import Struct

from mrjobs.limits import KB, MB
from mrjobs.protocol.files import Stamp
from mrjobs.storage.hdfs_file import DataNodes, HdfsFile, check_blocks
from mrjobs.storage.namenode import NameNode, Status
from mrjobs.storage.names import join, shown
from mrjobs.storage.roots import HdfsUrl
from mrjobs.storage.store import FILE, FOLDER, Detail, Facts, Item
from mrjobs.storage.webhdfs import TryAgain, WebHdfs

_BUFFER_BYTES = 256 * KB
_PARALLEL_CALLS = 8
_CALLS_AHEAD = 256
_KINDS = {"FILE": FILE, "DIRECTORY": FOLDER}


class _Done(Struct):
    boolean: bool


def _item(name: str, status: Status) -> Item:
    return Item(name, _KINDS.get(status.type, "is an HDFS link"), stamp=status.stamp)


class HdfsStore:
    def __init__(self, url: HdfsUrl, folder: str) -> None:
        self._folder = folder
        self._client = WebHdfs(url)
        self._namenode = NameNode(self._client)
        self._datanodes = DataNodes(self._client, self._namenode)

    def top(self) -> str:
        status = self._namenode.status(self._folder)
        if status is None or _KINDS.get(status.type) != FOLDER:
            raise FileNotFoundError(errno.ENOENT, "HDFS has no such folder")
        return self._folder

    def resolve(self, path: str) -> str:
        if shown(path) != path:
            raise OSError(errno.EINVAL, "names in HDFS are always UTF-8")
        return posixpath.normpath(posixpath.join(self._folder, path))

    def expect(self, path: str) -> None:
        return None

    def scan(self, folder: str) -> list[Item]:
        return [_item(status.path_suffix, status) for status in self._namenode.contents(folder)]

    def probe(self, folder: str, name: str) -> Item | None:
        status = self._namenode.status(join(folder, name))
        return None if status is None else _item(name, status)

    def describe(self, files: Sequence[tuple[str, Item]], detail: Detail) -> Iterator[Facts | None]:
        # Block locations cost a round trip for each file.
        with ThreadPoolExecutor(_PARALLEL_CALLS) as pool:
            for start in range(0, len(files), _CALLS_AHEAD):
                batch = files[start : start + _CALLS_AHEAD]
                yield from pool.map(lambda file: self._facts(file[0], file[1], detail), batch)

    def _facts(self, address: str, item: Item, detail: Detail) -> Facts | None:
        assert item.stamp is not None
        if detail is Detail.SIZE or not item.stamp.size:
            return Facts(item.stamp, ())
        try:
            blocks = self._namenode.blocks(address, 0, item.stamp.size)
        except FileNotFoundError:
            return None
        except PermissionError:
            if detail is Detail.READING:
                raise
            blocks = ()
        if detail is Detail.READING:
            check_blocks(blocks)
        return Facts(item.stamp, blocks)

    def open(self, address: str, stamp: Stamp, path: str) -> BinaryIO:
        raw = HdfsFile(self._client, self._namenode, self._datanodes, address, stamp, path)
        return io.BufferedReader(raw, _BUFFER_BYTES)

    def locate(self, address: str, stamp: Stamp, path: str) -> None:
        return None

    def read(self, address: str, limit: int) -> bytes:
        status = self._namenode.status(address)
        if status is None:
            raise FileNotFoundError(errno.ENOENT, "HDFS has no such file")
        length = min(limit, status.length)
        if not length:
            return b""
        return self._client.persist(address, lambda: self._datanodes.read(address, 0, length))

    def write(self, address: str, source: BinaryIO) -> None:
        self._client.persist(address, lambda: self._create(address, source))

    def _create(self, address: str, source: BinaryIO) -> None:
        length = source.seek(0, os.SEEK_END)
        source.seek(0)
        response = self._client.to_namenode("PUT", "CREATE", address, {"overwrite": "true"})
        chunks = iter(lambda: source.read(MB), b"")
        response = self._client.send("PUT", self._client.redirect_of(response), chunks, length)
        if response.status_code != httpx.codes.CREATED:
            raise TryAgain(f"a DataNode answered HTTP {response.status_code} to a write")

    def make_folder(self, address: str) -> None:
        self._client.call("PUT", "MKDIRS", address, _Done)

    def move(self, source: str, target: str) -> bool:
        # Without `renameoptions`, a rename onto a folder would move the source into it.
        options = {"destination": target, "renameoptions": "NONE"}
        try:
            self._client.call("PUT", "RENAME", source, type(None), **options)
        except (FileNotFoundError, FileExistsError):
            return False
        return True

    def sync(self, folder: str) -> None:
        pass  # A NameNode logs each change before it answers.

    def remove(self, folder: str, *, recursive: bool) -> None:
        try:
            self._client.call("DELETE", "DELETE", folder, _Done, recursive=str(recursive).lower())
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.ENOENT):
                raise

    def close(self) -> None:
        self._client.close()
