"""Looking at the cluster without running a job: listings, placements, samples and file bytes."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from django.conf import settings
from msgspec.structs import replace

from mrjobs import builtin
from mrjobs.errors import JobFailed, Unreachable, UsageError
from mrjobs.jobs import asking, loading, store, submission
from mrjobs.jobs.models import Attempt, Job, Node, Task
from mrjobs.jobs.models.fields import decode
from mrjobs.jobs.models.job import new_job_id
from mrjobs.protocol.files import DataFile
from mrjobs.protocol.messages import Browse, Browsed, Sampled, TrySample
from mrjobs.protocol.spec import JobSpec
from mrjobs.protocol.work import Failure, Sample, Work
from mrjobs.runner.fetch import read_range
from mrjobs.scheduling.forecast import forecast
from mrjobs.scheduling.plans import JobPlan, Request, TaskPlan
from mrjobs.scheduling.questions import Questions, Unanswerable
from mrjobs.scheduling.search import Search
from mrjobs.scheduling.stages import usable_slots
from mrjobs.scheduling.state import World
from mrjobs.scheduling.survey import Expansion, Survey
from mrjobs.storage.names import is_within
from mrjobs.storage.patterns import normalise
from mrjobs.wording import some

_SCRIPT_SECONDS = 30.0
_SAMPLE_FILES = 5


@dataclass
class DatasetView:
    files: list[DataFile]
    total_bytes: int
    bytes_by_node: dict[str, int]
    notes: tuple[str, ...]


@dataclass
class Item:
    name: str
    path: str
    is_folder: bool
    size: int = 0
    mtime_ns: int = 0
    nodes: tuple[str, ...] = ()


@dataclass
class PlannedTask:
    index: int
    label: str
    input_bytes: int
    node: str
    reason: str


@dataclass
class PlanView:
    tasks: list[PlannedTask]
    stages: tuple[str, ...]
    notes: tuple[str, ...]


def list_dataset(patterns: Sequence[str]) -> DatasetView:
    """The files that the online nodes hold. What would stop a job is told in the notes."""
    questions = _questions()
    search = Search(questions, [normalise(pattern) for pattern in patterns], for_reading=False)
    if not Node.objects.exists():
        raise UsageError("no node has joined, so there are no roots", "datasets")
    try:
        dataset = asking.until_answered(questions, search.run)
    except Unanswerable as error:
        raise UsageError(error.failure.message, "datasets") from None
    offline, lost = search.absences(asking.present_world(), dataset)
    absent = [pattern for pattern, is_missing in dataset.empty_patterns() if is_missing]
    if absent and not offline:
        raise UsageError(f"no such file or folder: {some(absent)}", "datasets")
    found = dataset.files.values()
    remarks = {
        "offline, with roots that could match": offline,
        "no reachable copy of": lost,
        "the copies differ in size": [file.path for file in found if file.sizes_differ],
        "no node matches these hosts, which hold blocks": dataset.unmatched_hosts,
    }
    notes = [f"{remark}: {some(names)}" for remark, names in remarks.items() if names]
    by_node: Counter[str] = Counter()
    for file in found:
        by_node.update(file.shares)
    return DatasetView(
        files=[file.file for file in found],
        total_bytes=sum(file.size for file in found),
        bytes_by_node=dict(sorted(by_node.items())),
        notes=(*notes, *dataset.notes),
    )


def browse(folder: str, limit: int = 1000) -> list[Item]:
    """One level of the namespace, folders first. The folder "" holds the roots."""
    folder = normalise(folder) if folder else ""
    questions = _questions()
    try:
        items = asking.until_answered(questions, partial(_browse, questions, folder, limit))
    except Unanswerable as error:
        raise UsageError(error.failure.message, "folder") from None
    return sorted(items.values(), key=lambda item: (not item.is_folder, item.name))[:limit]


def plan(owner: Any, spec: JobSpec, uploads: Mapping[str, bytes]) -> PlanView:
    """Where each map task would run if the cluster were idle. Only the script's top level runs."""
    request, survey = _trial(owner, spec, uploads)
    try:
        job_plan, tasks = _expand(request, survey)
    except Unanswerable as error:
        raise JobFailed(str(error.failure), error.failure) from None
    places = forecast(loading.known_nodes(), request, job_plan, tasks)
    return PlanView(
        tasks=[
            PlannedTask(index, task.label, task.size, node, reason)
            for index, (task, (node, reason)) in enumerate(zip(tasks, places, strict=True))
        ],
        stages=tuple(stage.name for stage in job_plan.shape.stages),
        notes=(*job_plan.notes, *(f"missed: {path}" for path in job_plan.missed)),
    )


def sample(owner: Any, spec: JobSpec, uploads: Mapping[str, bytes], records: int = 100) -> Sample:
    """What the map function emits for the dataset's first records."""
    request, survey = _trial(owner, replace(spec, allow_missing=True), uploads)
    try:
        job_plan, tasks = _expand(request, survey)
        if not tasks:
            return Sample(failure=Failure("input", "dataset matched no files"))
        work = Work(
            attempt=loading.new_id(),
            program=request.program(job_plan.sides),
            stage=0,
            index=0,
            final=False,
            pieces=tasks[0].pieces[:_SAMPLE_FILES],
        )
        return asking.until_answered(survey.questions, partial(_try, survey, work, records))
    except Unanswerable as error:
        return Sample(failure=error.failure)


def read_file(file: DataFile, offset: int, length: int) -> bytes:
    problem = Unreachable(f"no node that holds {file.path} is online")
    for node in Node.objects.filter(name__in=file.copies).exclude(state=Node.State.OFFLINE):
        key, stamp = settings.MRJOBS_CLUSTER_KEY, file.copies[node.name]
        try:
            return read_range(node.info.address, key, file.path, stamp, offset, length)
        except Unreachable as error:
            problem = error
    raise problem


def failed_work(job: Job) -> Work:
    """What the map task that failed this job was given, so that it can be run again elsewhere."""
    failed = job.attempts.filter(state=Attempt.State.FAILED, stage=0, run=job.run)
    culprits = failed.filter(task__state=Task.State.FAILED).select_related("task")
    attempt = culprits.order_by("-finished_at").first()
    job_plan = decode(job.plan_data, JobPlan)
    if job.state != Job.State.FAILED or attempt is None or job_plan is None:
        raise submission.Conflict(f"job {job.id} did not fail in a map task, so has none to replay")
    pieces = msgspec.msgpack.decode(attempt.task.plan_data, type=TaskPlan).pieces
    span = attempt.outcome and attempt.outcome.span
    if span and pieces[0].start:
        pieces = (replace(pieces[0], start=span.start, exact=True),)
    program = loading.request_of(job).program(job_plan.sides)
    return Work(
        attempt=attempt.id,
        program=replace(program, output=None, max_bad_records=0),
        stage=0,
        index=attempt.task.index,
        final=len(job_plan.shape.stages) == 1,
        pieces=pieces,
    )


def _questions() -> Questions:
    return Questions(Request("", JobSpec(inputs={})), for_web=True)


def _trial(owner: Any, spec: JobSpec, uploads: Mapping[str, bytes]) -> tuple[Request, Survey]:
    spec = submission.admit(owner, spec)
    spec = replace(spec, wait_for_nodes=0.0, timeout=min(spec.timeout, _SCRIPT_SECONDS))
    store.keep_uploads(uploads)
    trusted, reads_sidecar = submission.is_trusted(owner, spec), builtin.reads_sidecar(spec)
    request = Request(new_job_id(), spec, str(owner.pk), trusted, reads_sidecar=reads_sidecar)
    return request, Survey(request, time.time(), for_web=True)


def _expand(request: Request, survey: Survey) -> Expansion:
    return asking.until_answered(
        survey.questions, lambda world: survey.expand(world, usable_slots(world, request))
    )


def _try(survey: Survey, work: Work, records: int, world: World) -> Sample | None:
    node = survey.choose_runner(world, work.pieces[0].file.holders)
    if node is None:
        return Sample(failure=Failure("node", "no node can run this job"))
    question = partial(TrySample, work, records)
    reply = survey.questions.reply(world, "sample", node.name, question, world.nodes)
    return reply.sample if isinstance(reply, Sampled) else None


def _browse(questions: Questions, folder: str, limit: int, world: World) -> dict[str, Item] | None:
    items: dict[str, Item] = {}

    def add(node: str, name: str, is_folder: bool, size: int = 0, mtime_ns: int = 0) -> None:
        path = f"{folder}/{name}".lstrip("/")
        item = items.setdefault(name, Item(name, path, is_folder, size, mtime_ns))
        item.nodes = tuple(sorted({*item.nodes, node}))

    complete = True
    for name, node in world.nodes.items():
        roots = [root.name for root in node.info.roots] if node.online else []
        for root in roots:
            if root != folder and (not folder or is_within(root, folder)):
                add(name, root.removeprefix(folder).lstrip("/").split("/")[0], True)
        if folder and any(is_within(folder, root) for root in roots):
            reply = questions.reply(world, "browse", name, partial(Browse, folder, limit))
            complete = complete and reply is not None
            for entry in reply.entries if isinstance(reply, Browsed) else ():
                add(name, entry.name, entry.is_folder, entry.size, entry.mtime_ns)
    return items if complete else None
