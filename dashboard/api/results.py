"""What a job produced: its result, and the records it set aside."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal

import msgspec
from django.http import HttpResponseBase
from msgspec import Meta, Struct
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api import downloads, records
from dashboard.api.base import Endpoint, Page, Paging, Waiting, awaited
from dashboard.api.schema import describe, path_choice
from mrjobs.jobs.models import BadRecord
from mrjobs.jobs.results import open_result
from mrjobs.protocol.spec import TableFormat

Exact = Annotated[
    bool, Meta(description="In CSV, leave alone text that a spreadsheet would take for a formula.")
]


class PageQuery(Waiting):
    table: Annotated[bool, Meta(description="Give rows of cells, one a column.")] = False


class FileQuery(Waiting):
    exact: Exact = False


class ExactQuery(Struct):
    exact: Exact = False


class Pair(Struct):
    key: Any
    value: Any


class ResultPage(Page):
    """`skipped_records`, `missed` and `notes` say what the result leaves out."""

    results: list[Pair | list[Any]]
    columns: list[str]
    skipped_records: int
    missed: tuple[str, ...]
    notes: tuple[str, ...]


class _Rows:
    """What the paginator needs of a result: its length and one slice."""

    def __init__(self, length: int, read: Callable[[int, int], Sequence[Any]]) -> None:
        self._length = length
        self._read = read

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, wanted: slice) -> Sequence[Any]:
        return self._read(wanted.start, wanted.stop - wanted.start)


class Result(Endpoint):
    @describe("get_result", ResultPage, tag="results", query=(PageQuery, Paging))
    def get(self, request: Request, job_id: str) -> Response:
        """One page of the result. Status 409 unless the job has succeeded."""
        query = self.query(PageQuery)
        job = awaited(self.job(), query.wait)
        result, summary = open_result(job), job.summary
        rows = _Rows(len(result), result.page if query.table else result.json_rows)
        page = self.get_paginated_response(self.paginate_queryset(rows)).data
        return Response(records.copied(ResultPage, summary, columns=result.columns, **page))


class ResultFile(Endpoint):
    @describe(
        "download_result",
        "*/*",
        tag="results",
        query=FileQuery,
        parameters=[path_choice("suffix", *downloads.MEDIA_TYPES)],
    )
    def get(
        self, request: Request, job_id: str, suffix: TableFormat | Literal["packed"]
    ) -> HttpResponseBase:
        """The whole result, streamed. `packed` keeps every type, and is what `Client` reads."""
        query = self.query(FileQuery)
        job = awaited(self.job(), query.wait)
        result = open_result(job)
        if suffix == "packed":
            chunks = result.pack()
        else:
            chunks = result.stream(suffix, for_spreadsheet=not query.exact)
        response = downloads.send(chunks, downloads.MEDIA_TYPES[suffix], f"{job.id}.{suffix}")
        summary = job.summary
        response["Mrjobs-Skipped-Records"] = summary.skipped_records
        response["Mrjobs-Missed"] = len(summary.missed)
        return response


class BadRecords(Endpoint):
    queryset = BadRecord.objects.all()
    filterset_fields = ["path"]

    @describe("list_bad_records", records.BadRecord, tag="results", paged=True)
    def get(self, request: Request, job_id: str) -> Response:
        """The records set aside under `max_bad_records`, once the job has ended."""
        rows = self.queryset.filter(job=self.job())
        return self.page(rows, partial(records.copied, records.BadRecord))


class BadRecordsFile(Endpoint):
    @describe(
        "download_bad_records",
        "*/*",
        tag="results",
        query=ExactQuery,
        parameters=[path_choice("suffix", "csv", "jsonl")],
    )
    def get(self, request: Request, job_id: str, suffix: str) -> HttpResponseBase:
        """Every record that was set aside, streamed."""
        job, exact = self.job(), self.query(ExactQuery).exact
        columns = records.BadRecord.__struct_fields__
        rows = job.bad_records.values_list(*columns).iterator()
        if suffix == "csv":
            lines = downloads.csv_lines(chain([columns], rows), exact=exact)
        else:
            lines = (msgspec.json.encode(records.BadRecord(*row)) + b"\n" for row in rows)
        name = f"{job.id}-bad-records.{suffix}"
        return downloads.send(lines, downloads.MEDIA_TYPES[suffix], name)
