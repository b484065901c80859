"""What `mrjobs replay` fetches: a failed map task, its uploads and its input."""

from typing import Annotated

from django.http import FileResponse, HttpResponseBase
from msgspec import Meta, Struct
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api import downloads
from dashboard.api.base import Endpoint
from dashboard.api.schema import describe
from mrjobs import limits
from mrjobs.jobs import inquiry, store
from mrjobs.protocol.work import Work


class Range(Struct):
    path: Annotated[str, Meta(description="One of the task's files, or of its side inputs.")]
    offset: Annotated[int, Meta(ge=0, le=2**53)] = 0
    length: Annotated[int, Meta(ge=1, le=limits.API_READ_BYTES)] = limits.API_READ_BYTES


class FailedTask(Endpoint):
    @describe("get_failed_task", Work, tag="replay")
    def get(self, request: Request, job_id: str) -> Response:
        """The map task whose own error failed the job. Status 409 if there is none."""
        return Response(inquiry.failed_work(self.job()))


class FailedInput(Endpoint):
    @describe("read_failed_input", downloads.BINARY, tag="replay", query=Range)
    def get(self, request: Request, job_id: str) -> HttpResponseBase:
        """A range of a file that the failed task reads, as the job listed it."""
        work, wanted = inquiry.failed_work(self.job()), self.query(Range)
        files = [piece.file for piece in work.pieces]
        files += [file for side in work.program.sides.values() for file in side.files]
        file = next((file for file in files if file.path == wanted.path), None)
        if file is None:
            raise NotFound(f"the failed task does not read {wanted.path}")
        content = inquiry.read_file(file, wanted.offset, wanted.length)
        return downloads.send([content], downloads.BINARY)


class Upload(Endpoint):
    @describe("get_upload", downloads.BINARY, tag="replay")
    def get(self, request: Request, job_id: str, digest: str) -> HttpResponseBase:
        """The job's script or one of its shipped files, by the digest in its spec."""
        spec = self.job().spec
        if digest not in {upload.digest for upload in (spec.script, *spec.files) if upload}:
            raise NotFound(f"job {job_id} has no such upload")
        return FileResponse(store.uploads.path(digest).open("rb"), content_type=downloads.BINARY)
