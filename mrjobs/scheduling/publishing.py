"""Makes an `--output` folder visible, once every part of it is committed."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from mrjobs.protocol.files import OutputManifest
from mrjobs.protocol.messages import Publish
from mrjobs.protocol.work import Failure
from mrjobs.scheduling import ending
from mrjobs.scheduling.events import PlanChanged
from mrjobs.scheduling.questions import Questions, Unanswerable
from mrjobs.scheduling.state import Job, World, exports_writable
from mrjobs.wording import some


@dataclass(slots=True)
class Publication:
    manifest: OutputManifest
    staged: dict[str, dict[str, str]]  # For each node, its files and the attempts that wrote them.
    questions: Questions
    waiting: str = "publishing the output folder"


def begin(world: World, job: Job) -> None:
    files = {}
    staged: dict[str, dict[str, str]] = {}
    for task in job.stages[-1].tasks:
        if not (task.last and task.last.outcome):
            continue
        node = job.plan.output_via or task.last.node
        for file in task.last.outcome.files:
            if file.name in files:
                problem = f"two tasks both wrote the output file {file.name!r}"
                ending.fail(world, job, Failure("script", problem))
                return
            files[file.name] = replace(file, node=node)
            staged.setdefault(node, {})[file.name] = task.last.id
    manifest = OutputManifest(job=job.id, files=tuple(files.values()))
    job.publication = Publication(manifest, staged, Questions(job.request))
    job.plan = replace(job.plan, publishing=True, missed=tuple(job.missed))
    world.instructions.append(PlanChanged(job))
    advance(world, job)


def advance(world: World, job: Job) -> None:
    publication, folder = job.publication, job.program.output
    assert publication is not None and folder is not None
    if not publication.staged and (writer := _any_writer(world, job)):
        publication.staged[writer] = {}  # An empty result is still a folder.
    try:
        waiting = [
            node
            for node, attempts in publication.staged.items()
            if not publication.questions.reply(
                world, "publish", node, partial(Publish, folder, publication.manifest, attempts)
            )
        ]
        offline = [node for node in waiting if not world.is_online(node)]
        _watch(world, job, offline if publication.staged else ["any node with that root"])
    except Unanswerable as error:
        ending.fail(world, job, error.failure)
        return
    if publication.staged and not waiting:
        ending.succeed(world, job)


def _any_writer(world: World, job: Job) -> str | None:
    for name, node in world.nodes.items():
        if node.online and (world.outside.standalone or exports_writable(node, job.program.output)):
            return name
    return None


def _watch(world: World, job: Job, offline: list[str]) -> None:
    if not offline:
        job.stuck_since = None
    elif job.stuck_since is None:
        job.stuck_since = world.now
    elif world.now - job.stuck_since >= job.request.spec.wait_for_nodes:
        problem = f"{job.program.output} cannot be completed without {some(offline)}"
        raise Unanswerable(Failure("node", f"{problem}; start it, then retry the job"))
