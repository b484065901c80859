"""Users and their API tokens."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Permission, User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse

from dashboard import accounts
from dashboard.admin.base import ViewOnlyAdmin
from dashboard.models import ApiToken

_RUN_SCRIPT = Permission.objects.filter(codename="run_script", content_type__app_label="jobs")

admin.site.unregister(User)


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):  # type: ignore[type-arg]
    list_display = ("username", "is_active", "runs_scripts", "is_staff", "is_superuser")
    actions = ("allow_scripts", "forbid_scripts", "make_links")

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        granted = _RUN_SCRIPT.filter(Q(user=OuterRef("pk")) | Q(group__user=OuterRef("pk")))
        users: QuerySet[User] = super().get_queryset(request)
        return users.annotate(granted=Exists(granted))

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # Jobs keep their owner. An inactive user can neither sign in nor use a token.

    def has_link_permission(self, request: HttpRequest) -> bool:
        return bool(getattr(request.user, "is_superuser", False))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> tuple[str, ...]:
        """Nobody can lock themselves out, so the last administrator always remains."""
        return ("is_active", "is_staff", "is_superuser") if obj == request.user else ()

    @admin.display(boolean=True, description="Runs own scripts")
    def runs_scripts(self, user: Any) -> bool:
        return bool(user.is_superuser or user.granted)

    @admin.action(description="Let the selected users run scripts", permissions=["change"])
    def allow_scripts(self, request: HttpRequest, users: QuerySet[User]) -> None:
        _RUN_SCRIPT.get().user_set.add(*users)
        self.message_user(request, "They can now run their own scripts.")

    @admin.action(description="Limit the selected users to built-in jobs", permissions=["change"])
    def forbid_scripts(self, request: HttpRequest, users: QuerySet[User]) -> None:
        _RUN_SCRIPT.get().user_set.remove(*users)
        self.message_user(request, "Done. Superusers, and groups with the permission, keep it.")

    @admin.action(description="Make a sign-in link for each selected user", permissions=["link"])
    def make_links(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users.filter(is_active=True):
            path = reverse("sign-in-link", args=[accounts.issue_link(user)])
            self.log_change(request, user, "Made a sign-in link")
            self.message_user(request, f"For {user}, once: {request.build_absolute_uri(path)}")


@admin.register(ApiToken)
class ApiTokenAdmin(ViewOnlyAdmin):
    list_display = fields = ("prefix", "user", "label", "created_at", "last_used_at", "revoked_at")
    list_filter = (("revoked_at", admin.EmptyFieldListFilter),)
    list_select_related = ("user",)
    search_fields = ("prefix", "label", "user__username")
    actions = ("revoke",)

    @admin.action(description="Revoke the selected tokens")
    def revoke(self, request: HttpRequest, tokens: QuerySet[ApiToken]) -> None:
        self.apply(request, tokens, "Revoked", accounts.revoke_token)
