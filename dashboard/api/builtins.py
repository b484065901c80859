"""The catalogue of built-in jobs."""

from typing import Any

from msgspec import Struct
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.base import Endpoint
from dashboard.api.records import copied
from dashboard.api.schema import describe
from mrjobs import builtin


class Argument(Struct):
    name: str
    help: str
    required: bool
    choices: tuple[Any, ...]
    default: Any


class Builtin(Struct):
    name: str
    summary: str
    arguments: list[Argument]
    needs_output: bool
    sides: tuple[str, ...]


class Catalogue(Struct):
    results: list[Builtin]


class Builtins(Endpoint):
    @describe("list_builtins", Catalogue)
    def get(self, request: Request) -> Response:
        """The built-in jobs and their arguments."""
        return Response(Catalogue([_builtin(each) for each in builtin.CATALOGUE.values()]))


def _builtin(job: builtin.Builtin) -> Builtin:
    return copied(Builtin, job, arguments=[copied(Argument, each) for each in job.arguments])
