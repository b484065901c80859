"""What the nodes hold: a dataset's files, a folder's names and a file's start."""

import re
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard import previews
from dashboard.api.base import Endpoint, Page, Pages, Paging
from dashboard.api.records import copied
from dashboard.api.schema import describe
from mrjobs import limits
from mrjobs.errors import UsageError
from mrjobs.jobs import inquiry
from mrjobs.protocol.files import DataFile

Text = Annotated[str, Meta(max_length=4096, pattern=r"^[^\x00]*$")]


class Patterns(Struct):
    pattern: Annotated[
        list[Text], Meta(max_length=limits.PATTERNS_PER_JOB, description="Globs, folders or files.")
    ] = []

    def __post_init__(self) -> None:
        if not self.pattern:
            raise UsageError("give a `pattern`: a glob, a folder or a file")
        if re.search(r"[\ud800-\udfff]", "".join(self.pattern)):
            raise UsageError("a pattern must be UTF-8 text")


class File(Struct):
    """`nodes` hold its bytes on their own disks, most bytes first."""

    path: str
    size: int
    modified_at: datetime | None
    nodes: tuple[str, ...]


class Dataset(Page):
    results: list[File]
    total_bytes: int
    bytes_by_node: dict[str, int]
    notes: tuple[str, ...]


class LongPages(Pages):
    """Each page costs a listing on every node, so one page may hold it all."""

    max_limit = limits.FILES_PER_JOB


class Files(Endpoint):
    pagination_class = LongPages

    @describe("list_files", Dataset, tag="datasets", query=(Patterns, Paging))
    def get(self, request: Request) -> Response:
        """The files of a dataset, in path order, with the nodes that hold them."""
        return self._list(self.query(Patterns).pattern)

    @describe("list_files_of_many", Dataset, tag="datasets", body=Patterns, query=Paging)
    def post(self, request: Request) -> Response:
        """The same, for more patterns than an address can hold."""
        return self._list(self.body(Patterns).pattern)

    def _list(self, patterns: list[str]) -> Response:
        dataset = inquiry.list_dataset(patterns)
        files = [_file(file) for file in self.paginate_queryset(dataset.files)]
        return Response(copied(Dataset, dataset, **self.get_paginated_response(files).data))


def _file(file: DataFile) -> File:
    changed = max((stamp.mtime_ns for stamp in file.copies.values()), default=0)
    return File(file.path, file.size, _moment(changed), file.holders)


def _moment(nanoseconds: int) -> datetime | None:
    return datetime.fromtimestamp(nanoseconds // 10**9, UTC) if nanoseconds > 0 else None


class FolderQuery(Struct):
    folder: Annotated[Text, Meta(description="Leave it out to see the roots.")] = ""
    limit: Annotated[int, Meta(ge=1, le=100_000)] = 1000


class Item(Struct):
    name: str
    path: str
    is_folder: bool
    size: int
    modified_at: datetime | None
    nodes: tuple[str, ...]


class Folder(Struct):
    """`more` is true when the limit cut the list short."""

    results: list[Item]
    more: bool


class Browse(Endpoint):
    @describe("browse", Folder, tag="datasets", query=FolderQuery)
    def get(self, request: Request) -> Response:
        """The names in one folder of the namespace."""
        query = self.query(FolderQuery)
        found = inquiry.browse(query.folder, query.limit + 1)
        items = [copied(Item, item, modified_at=_moment(item.mtime_ns)) for item in found]
        return Response(Folder(items[: query.limit], len(items) > query.limit))


class PathQuery(Struct):
    path: Annotated[Text, Meta(description="A file's path, taken as it is and not as a glob.")]


class FileStart(Struct):
    """`lines` of text; or, for Parquet, `rows` under the names and types in `columns`."""

    file: File
    lines: list[str]
    columns: list[tuple[str, str]]
    rows: list[list[str]]
    note: str


class Preview(Endpoint):
    @describe("preview_file", FileStart, tag="datasets", query=PathQuery)
    def get(self, request: Request) -> Response:
        """The start of a file, decompressed."""
        path = self.query(PathQuery).path
        for file in inquiry.list_dataset([previews.as_pattern(path)]).files:
            if file.path == path:
                return Response(copied(FileStart, previews.preview(file), file=_file(file)))
        raise NotFound(f"there is no file {path}")
