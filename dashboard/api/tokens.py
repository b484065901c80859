"""A user's personal tokens."""

from functools import partial
from typing import Annotated

from msgspec import Meta, Struct
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard import accounts
from dashboard.api import records
from dashboard.api.base import Endpoint
from dashboard.api.schema import describe
from dashboard.models import ApiToken
from mrjobs.errors import UsageError


class NewToken(Struct, forbid_unknown_fields=True):
    label: Annotated[str, Meta(max_length=accounts.LABEL_LENGTH, description="What it is for.")] = (
        ""
    )

    def __post_init__(self) -> None:
        if not self.label.isprintable():
            raise UsageError("a label is one line of printable text")


class Tokens(Endpoint):
    queryset = ApiToken.objects.all()

    @describe("list_tokens", records.Token, tag="tokens", paged=True)
    def get(self, request: Request) -> Response:
        """Your tokens, by their first characters."""
        own = self.queryset.filter(user=self.user)
        return self.page(own, partial(records.copied, records.Token, token=""))

    @describe("make_token", records.Token, tag="tokens", status=201, body=NewToken)
    def post(self, request: Request) -> Response:
        """Make a token that acts as you."""
        token, text = accounts.issue_token(self.user, self.body(NewToken).label)
        return Response(records.copied(records.Token, token, token=text), status=201)


class OneToken(Endpoint):
    @describe("revoke_token", tag="tokens", status=204)
    def delete(self, request: Request, token_id: int) -> Response:
        """Revoke one of your tokens."""
        token = ApiToken.objects.filter(user=self.user, id=token_id).first()
        if token is None:
            raise NotFound(f"you have no token {token_id}")
        accounts.revoke_token(token)
        return Response(status=204)
