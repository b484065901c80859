"""A model that staff can look at and act on, but not edit."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

from dashboard.views.common import REFUSALS, as_sentence

_ROWS_COUNTED = 10_000
_FEW_ROWS = 500
_REFUSALS_SHOWN = 5


class BoundedPaginator(Paginator):  # type: ignore[type-arg]
    """Stops counting where nobody would page any further."""

    limit = _ROWS_COUNTED

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[: self.limit].count())


class OneScanList(ChangeList):
    """A rare match takes a scan of the table to find: once, not again to count and to sort."""

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        rows = super().get_queryset(request, exclude_parameters)
        found = list(rows.order_by().values_list("pk", flat=True)[: _FEW_ROWS + 1])
        return rows.filter(pk__in=found) if len(found) <= _FEW_ROWS else rows


class ViewOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    change_list_template = "admin/bounded_list.html"
    list_per_page = 50
    paginator = BoundedPaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    bulky: tuple[str, ...] = ()  # Columns that lists do without.

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).defer(*self.bulky)

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return OneScanList

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(getattr(request.user, "is_staff", False))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def apply(
        self, request: HttpRequest, rows: Iterable[Any], done: str, act: Callable[[Any], object]
    ) -> None:
        """Call a service on each row, and report what it did and what it refused."""
        count, refusals = 0, []
        for row in rows:
            try:
                act(row)
            except REFUSALS as error:
                refusals.append(as_sentence(error))
            else:
                count += 1
                self.log_change(request, row, done)
        if count:
            self.message_user(request, f"{done}: {count:,}.", messages.SUCCESS)
        if len(refusals) > _REFUSALS_SHOWN:
            refusals[_REFUSALS_SHOWN:] = [f"{len(refusals) - _REFUSALS_SHOWN:,} more were refused."]
        for refusal in refusals:
            self.message_user(request, refusal, messages.WARNING)
