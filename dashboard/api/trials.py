"""What a job would do, asked of the nodes with no job stored."""

from typing import Annotated

from msgspec import Meta, Struct
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.base import Endpoint
from dashboard.api.records import copied
from dashboard.api.schema import describe
from dashboard.api.submissions import ATTACHED_BYTES, BODIES, read_submission
from mrjobs.jobs import inquiry
from mrjobs.protocol.work import Sample


class PlannedTask(Struct):
    index: int
    label: str
    input_bytes: int
    node: str | None
    reason: str


class Placement(Struct):
    stages: tuple[str, ...]
    tasks: list[PlannedTask]
    notes: tuple[str, ...]


class Plan(Endpoint):
    upload_bytes = ATTACHED_BYTES

    @describe("plan_job", Placement, body=BODIES)
    def post(self, request: Request) -> Response:
        """Where each map task would run, and why. Status 422 for a job that could not start."""
        plan = inquiry.plan(self.user, *read_submission(request))
        tasks = [copied(PlannedTask, task, node=task.node or None) for task in plan.tasks]
        return Response(copied(Placement, plan, tasks=tasks))


class SampleQuery(Struct):
    records: Annotated[int, Meta(ge=1, le=10_000)] = 100


class TrySample(Endpoint):
    upload_bytes = ATTACHED_BYTES

    @describe("sample_job", Sample, body=BODIES, query=SampleQuery)
    def post(self, request: Request) -> Response:
        """Run the map function on a node over the first records, and show what it emits."""
        records = self.query(SampleQuery).records
        return Response(inquiry.sample(self.user, *read_submission(request), records))
