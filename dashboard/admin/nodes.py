"""Nodes, and the tokens that let one join."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from dashboard.admin.base import ViewOnlyAdmin
from mrjobs.jobs import nodes as membership
from mrjobs.jobs.models import JoinToken, Node


@admin.register(Node)
class NodeAdmin(ViewOnlyAdmin):
    list_display = ("name", "state", "running", "slots", "roots", "seen_at")
    list_filter = ("state",)
    search_fields = ("name",)
    actions = ("drain",)
    fields = ("name", "state", "note", "running", "slots", "queue", "roots", "joined_at", "seen_at")

    def slots(self, node: Node) -> int:
        return node.info.slots

    def roots(self, node: Node) -> str:
        return ", ".join(root.name for root in node.info.roots)

    @admin.action(description="Drain the selected nodes")
    def drain(self, request: HttpRequest, nodes: QuerySet[Node]) -> None:
        self.apply(request, nodes, "Draining", membership.drain)


@admin.register(JoinToken)
class JoinTokenAdmin(ViewOnlyAdmin):
    list_display = fields = ("prefix", "label", "created_at", "revoked_at")
    list_filter = (("revoked_at", admin.EmptyFieldListFilter),)
    search_fields = ("prefix", "label")
    actions = ("revoke",)

    @admin.action(description="Revoke the selected tokens")
    def revoke(self, request: HttpRequest, tokens: QuerySet[JoinToken]) -> None:
        self.apply(request, tokens, "Revoked", lambda token: membership.revoke_token(token.prefix))
