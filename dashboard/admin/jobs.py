"""Jobs, their tasks and the tasks' attempts."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from dashboard.admin.base import ViewOnlyAdmin
from mrjobs import wording
from mrjobs.jobs import lifecycle
from mrjobs.jobs.models import Attempt, Job, Node, Task
from mrjobs.jobs.models.job import mentioning

_CHILDREN_SHOWN = 25
_JOB_DATA = ("spec_data", "plan_data", "summary_data", "failure_data", "result_data")


def _link(text: object, name: str, *args: object, query: dict[str, str] | None = None) -> str:
    return format_html('<a href="{}">{}</a>', reverse(name, args=args, query=query), text)


def _table(rows: list[tuple[object, ...]], more: str) -> str:
    cells = ((format_html_join("", "<td>{}</td>", ((cell,) for cell in row)),) for row in rows)
    return format_html(
        "<table>{}</table><p>{}</p>", format_html_join("", "<tr>{}</tr>", cells), more
    )


@admin.register(Job)
class JobAdmin(ViewOnlyAdmin):
    list_display = ("id", "name", "owner", "state", "dataset", "created_at", "took")
    list_filter = ("state", "created_at")
    list_select_related = ("owner",)
    search_fields = ("name",)
    search_help_text = "Part of a name, script or dataset; an id; or an owner."
    sortable_by = ("created_at", "state")
    actions = ("cancel", "retry")
    bulky = _JOB_DATA
    fields = (
        "name", "owner", "state", "error", "program", "dataset", "output", "run", "trusted",
        "created_at", "started_at", "finished_at", "children",
    )  # fmt: skip

    def view_on_site(self, job: Job) -> str:
        return reverse("job", args=[job.id])

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Job], search_term: str
    ) -> tuple[QuerySet[Job], bool]:
        term = search_term.strip().replace("\0", "")
        owned = Q(owner__in=User.objects.filter(username=term))
        return queryset.filter(mentioning(term) | owned) if term else queryset, False

    def took(self, job: Job) -> str:
        return wording.duration(job.duration)

    @admin.display(description="Tasks")
    def children(self, job: Job) -> str:
        rows: list[tuple[object, ...]] = [
            (_link(task, "admin:jobs_task_change", task.id), task.state, task.label)
            for task in job.tasks.defer("plan_data")[:_CHILDREN_SHOWN]
        ]
        links = (
            _link(f"All its {kind}s", f"admin:jobs_{kind}_changelist", query={"q": job.id})
            for kind in ("task", "attempt")
        )
        return _table(rows, format_html("{} · {}", *links))

    @admin.action(description="Cancel the selected jobs")
    def cancel(self, request: HttpRequest, jobs: QuerySet[Job]) -> None:
        by = request.user.get_username()
        self.apply(request, jobs, "Cancelled", lambda job: lifecycle.cancel(job, by))

    @admin.action(description="Retry the selected jobs")
    def retry(self, request: HttpRequest, jobs: QuerySet[Job]) -> None:
        by = request.user.get_username()
        self.apply(request, jobs, "Retried", lambda job: lifecycle.retry(job, by))


class ChildAdmin(ViewOnlyAdmin):
    """Searched by id alone, which an index answers however many rows there are."""

    search_fields = ("id",)
    search_help_text = "Its own id, or its job's."
    sortable_by = ()

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        term = search_term.strip().replace("\0", "")
        return queryset.filter(Q(id=term) | Q(job_id=term)) if term else queryset, False

    @admin.display(description="Job")
    def parent(self, child: Task | Attempt) -> str:
        return _link(child.job_id, "admin:jobs_job_change", child.job_id)


@admin.register(Task)
class TaskAdmin(ChildAdmin):
    list_display = ("id", "parent", "kind", "state", "label", "input_bytes")
    list_filter = ("state", "kind")
    actions = ("cancel",)
    bulky = ("plan_data",)
    fields = ("parent", "kind", "stage", "index", "state", "label", "input_bytes", "children")

    @admin.display(description="Attempts")
    def children(self, task: Task) -> str:
        rows: list[tuple[object, ...]] = [
            (_link(f"attempt {a.number}", "admin:jobs_attempt_change", a.id), a.state, a.node)
            for a in task.attempts.only("task_id", "number", "state", "node")
        ]
        return _table(rows, "")

    @admin.action(description="Cancel the selected tasks, which fails their jobs")
    def cancel(self, request: HttpRequest, tasks: QuerySet[Task]) -> None:
        by = request.user.get_username()
        self.apply(request, tasks, "Cancelled", lambda task: lifecycle.cancel_task(task, by))


class NodeFilter(admin.SimpleListFilter):
    title = parameter_name = "node"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, name) for name in Node.objects.values_list("name", flat=True)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Attempt]) -> QuerySet[Attempt]:
        return queryset.filter(node=self.value()) if self.value() else queryset


@admin.register(Attempt)
class AttemptAdmin(ChildAdmin):
    list_display = ("id", "parent", "task_id", "number", "state", "node", "started_at")
    list_filter = ("state", NodeFilter)
    ordering = ("-started_at",)
    bulky = ("outcome_data", "log")
    fields = (
        "parent", "task", "number", "state", "node", "queue", "slot", "reason", "started_at",
        "finished_at", "local_bytes", "remote_bytes", "error", "log", "flower",
    )  # fmt: skip

    def view_on_site(self, attempt: Attempt) -> str:
        return reverse("attempt", args=[attempt.job_id, attempt.id])

    def flower(self, attempt: Attempt) -> str:
        return _link("Its Celery task", "flower", f"task/{attempt.id}")
