"""The OpenAPI description, made from the same records that the views read and return."""

from collections.abc import Callable
from itertools import chain
from types import GenericAlias
from typing import Any, TypeVar

import msgspec
from django.contrib.auth.views import redirect_to_login
from drf_spectacular.extensions import OpenApiAuthenticationExtension, OpenApiSerializerExtension
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiYamlRenderer
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView
from rest_framework.exceptions import NotAuthenticated

from dashboard.api.authentication import TokenAuthentication
from dashboard.api.base import Page, Paging
from dashboard.api.problems import Problem

Method = TypeVar("Method", bound=Callable[..., Any])

_BYTES = {"type": "string", "format": "binary"}


def describe(
    name: str,
    returns: Any = None,
    *,
    tag: str = "jobs",
    status: int | tuple[int, ...] = 200,
    query: type[msgspec.Struct] | tuple[type[msgspec.Struct], ...] = (),
    paged: bool = False,
    body: Any = None,
    **extra: Any,
) -> Callable[[Method], Method]:
    """Describe a view's method. `returns` is a record's class, or the media type of a download."""
    statuses = (status,) if isinstance(status, int) else status
    if paged:
        returns, query = _page_of(returns), Paging
    if isinstance(returns, str):
        responses: dict[Any, Any] = {(status, returns): _BYTES}
    else:
        responses = dict.fromkeys(statuses, returns)
    responses["default"] = OpenApiResponse(Problem, "A refusal, with its reason.")
    if isinstance(body, type):
        body = {"application/json": body}
    queries = query if isinstance(query, tuple) else (query,)
    return extend_schema(
        operation_id=name,
        tags=[tag],
        request=body,
        responses=responses,
        parameters=[*chain.from_iterable(map(_parameters, queries)), *extra.pop("parameters", ())],
        filters=paged,
        **extra,
    )


def _page_of(record: Any) -> type[msgspec.Struct]:
    results = ("results", GenericAlias(list, record))
    return msgspec.defstruct(f"{record.__name__}Page", [results], bases=(Page,))


def path_choice(name: str, *choices: str) -> OpenApiParameter:
    return OpenApiParameter(name, location="path", enum=choices)


def _parameters(query: type[msgspec.Struct]) -> list[OpenApiParameter]:
    schema = msgspec.json.schema(query)["$defs"][query.__name__]
    return [
        OpenApiParameter(
            name,
            {key: value for key, value in field.items() if key != "description"},
            required=name in schema["required"],
            description=field.get("description", ""),
        )
        for name, field in schema["properties"].items()
    ]


class Records(OpenApiSerializerExtension):  # type: ignore[no-untyped-call]
    target_class = msgspec.Struct
    match_subclasses = True

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        return str(self.target.__name__)

    def get_identity(self, auto_schema: Any, direction: Any) -> str:
        return self.get_name(auto_schema, direction)

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        _, schemas = msgspec.json.schema_components(
            [self.target], ref_template="#/components/schemas/{name}"
        )
        own: dict[str, Any] = schemas.pop(self.target.__name__)
        for name, schema in schemas.items():
            component = ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, name)  # type: ignore[no-untyped-call]
            auto_schema.registry.register_on_missing(component)
        return own


class BearerToken(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class Schema(SpectacularAPIView):
    renderer_classes = [OpenApiJsonRenderer, OpenApiYamlRenderer]


class Docs(SpectacularSwaggerView):
    url_name = "api:schema"

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, NotAuthenticated):
            return redirect_to_login(self.request.get_full_path())
        return super().handle_exception(exc)
