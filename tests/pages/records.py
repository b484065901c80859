"""Jobs and nodes as the coordinator would have stored them, and pages as text."""

import html
import re
import uuid
from datetime import timedelta

from django.utils import timezone

from mrjobs.jobs import submission
from mrjobs.jobs.models import Attempt, Job, Node, Task
from mrjobs.jobs.models.fields import encode
from mrjobs.protocol.files import RootInfo
from mrjobs.protocol.messages import NodeInfo
from mrjobs.protocol.options import build_spec
from mrjobs.protocol.results import Phase, Summary

SCRIPT = "def map_line(line, emit):\n    emit(line, 1 / len(line))\n\nreducer = None\n"
MB = 1 << 20


def store_job(
    browser, state="succeeded", *, seconds=100, summary=None, failure=None, script=SCRIPT,
    dataset="logs/**", files=(), **options,
) -> Job:  # fmt: skip
    program = script if script == "wordcount" else ("job.py", script.encode())
    job, _ = submission.submit(browser.user, *build_spec(program, dataset, files, **options))
    now = timezone.now()
    job.state = state
    job.created_at = job.started_at = now - timedelta(seconds=seconds)
    job.finished_at = None if job.is_active else now
    job.error = str(failure or {"failed": "it broke", "cancelled": "cancelled by x"}.get(state, ""))
    job.failure_data = failure and encode(failure)
    figures = {"phases": (Phase("map", 4, 2), Phase("reduce")), "files": 4, **(summary or {})}
    job.summary_data = encode(Summary(**figures))
    job.save()
    return job


def store_attempt(
    job, start=0, seconds=1, *, stage=0, node="a", slot=0, state="succeeded", label="logs/x",
    outcome=None, **fields,
) -> Attempt:  # fmt: skip
    index = job.tasks.count()
    task = Task.objects.create(
        id=f"{job.id}-{stage}-{index}", job=job, stage=stage, index=index, label=label,
        kind="reduce" if stage else "map", plan_data=b"",
        state=state if state in Task.State.values else "pending",
    )  # fmt: skip
    began = job.started_at + timedelta(seconds=start)
    fields = {"reason": "holds its input", "local_bytes": 0 if stage else MB, **fields}
    return Attempt.objects.create(
        id=str(uuid.uuid4()), task=task, job=job, stage=stage, number=1, node=node, slot=slot,
        incarnation=1, state=state, started_at=began, outcome_data=outcome and encode(outcome),
        finished_at=None if state == "running" else began + timedelta(seconds=seconds), **fields,
    )  # fmt: skip


def store_node(name="a", state="online", root="logs", **fields) -> Node:
    info = NodeInfo(name=name, slots=2, roots=(RootInfo(root, "/var/log"),))
    return Node.objects.create(
        name=name, state=state, incarnation=1, info_data=encode(info), **fields
    )


def words(response) -> str:
    """What a reader sees of a page."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())
