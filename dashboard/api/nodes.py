"""The cluster's hosts, and the tokens that let one join."""

from functools import partial

from rest_framework.exceptions import NotFound, PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api import records
from dashboard.api.base import Endpoint
from dashboard.api.schema import describe
from dashboard.api.tokens import NewToken
from mrjobs.jobs import nodes
from mrjobs.jobs.models import JoinToken, Node


def _named(name: str) -> Node:
    try:
        return Node.objects.get(name=name)
    except Node.DoesNotExist:
        raise NotFound(f"there is no node {name}") from None


class Nodes(Endpoint):
    queryset = Node.objects.all()
    filterset_fields = ["state"]

    @describe("list_nodes", records.Node, tag="nodes", paged=True)
    def get(self, request: Request) -> Response:
        """Every host that has joined and has not been forgotten."""
        return self.page(self.get_queryset(), records.node)


class OneNode(Endpoint):
    @describe("get_node", records.Node, tag="nodes")
    def get(self, request: Request, name: str) -> Response:
        """One host."""
        return Response(records.node(_named(name)))

    @describe("forget_node", tag="nodes", status=204)
    def delete(self, request: Request, name: str) -> Response:
        """Remove a host, so that jobs no longer expect its files. If it is running, it exits."""
        self.require_staff("forget a node")
        nodes.forget(_named(name))
        return Response(status=204)


class Drain(Endpoint):
    @describe("drain_node", records.Node, tag="nodes")
    def post(self, request: Request, name: str) -> Response:
        """Have a node finish its running tasks and exit."""
        self.require_staff("drain a node")
        node = _named(name)
        nodes.drain(node)
        return Response(records.node(node))


class JoinTokens(Endpoint):
    queryset = JoinToken.objects.all()

    @describe("list_join_tokens", records.JoinToken, tag="nodes", paged=True)
    def get(self, request: Request) -> Response:
        """The join tokens, by their first characters."""
        self.require_staff("list join tokens")
        return self.page(self.get_queryset(), partial(records.copied, records.JoinToken, token=""))

    @describe("make_join_token", records.JoinToken, tag="nodes", status=201, body=NewToken)
    def post(self, request: Request) -> Response:
        """Make a token for `mrjobs node --token`. It is worth the cluster's key."""
        if not self.user.is_superuser:
            raise PermissionDenied("only a superuser may make a join token")
        text = nodes.issue_token(self.body(NewToken).label)
        made = next(row for row in self.get_queryset().iterator() if text.startswith(row.prefix))
        return Response(records.copied(records.JoinToken, made, token=text), status=201)


class OneJoinToken(Endpoint):
    @describe("revoke_join_token", tag="nodes", status=204)
    def delete(self, request: Request, prefix: str) -> Response:
        """Refuse further joins with a token. Nodes that have joined stay."""
        self.require_staff("revoke a join token")
        nodes.revoke_token(prefix)
        return Response(status=204)
