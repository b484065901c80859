"""What to run again, and where not to, when attempts, outputs or nodes are lost."""

from collections import defaultdict

from msgspec.structs import replace

from mrjobs.protocol.work import Failure
from mrjobs.scheduling import ending, ledger
from mrjobs.scheduling.events import NodeChanged
from mrjobs.scheduling.state import Attempt, Job, Node, Stage, Task, World
from mrjobs.wording import counted

_STRIKES_TO_REST = 3
_LONGEST_REST_SECONDS = 600.0


def retry(world: World, attempt: Attempt, failure: Failure) -> None:
    """Deal with an attempt that ended for a reason that need not happen again."""
    task = attempt.task
    for name in failure.unreachable:
        _mark_unreachable(world, name)
    if failure.kind == "fetch":
        _blame_producers(world, task, failure)
    elif failure.kind == "read" and failure.unreachable:
        _wait_for_copies(world, attempt, failure)
    else:
        _charge(world, task, attempt.node, failure)
        if failure.kind == "node" and attempt.state == "failed":
            _strike(world, world.nodes[attempt.node])
    if not task.stage.job.ended:
        ledger.refresh(world, task)


def reconsider(world: World, node: Node) -> None:
    """Follow a change in whether a node works or serves."""
    world.instructions.append(NodeChanged(node))
    world.new_work = True
    for job in world.jobs.values():
        for stage in job.stages:
            if stage.pinned == node.name and not node.works:
                stage.pinned = ""
            stage.backlog.reconsider(node.name)


def lose_outputs(world: World, job: Job, name: str) -> None:
    """Give up on what an offline node keeps of a job."""
    if job.plan.publishing:
        return
    for stage in job.stages:
        if job.output_on_nodes or not stage.final:  # A result is safe on the server.
            for task in list(stage.outputs_on.get(name, ())):
                _lose(world, task, name, f"its output was on {name}, which went offline")


def regain_outputs(world: World, job: Job, name: str) -> None:
    """Trust a returning node's outputs again. Any that are gone will fail their fetch."""
    for stage in job.stages:
        for task in list(stage.outputs_on.get(name, ())):
            if task.last and task.last.node == name and name not in task.avoid:
                ledger.reinstate(world, task)


def redo_after(world: World, stage: Stage) -> None:
    """Throw away all that was computed from an earlier version of this stage's output."""
    for later in stage.job.stages[stage.index + 1 :]:
        for task in later.tasks:
            _withdraw(world, task, "its input was made again, and differs")


def skip_files(world: World, job: Job, stranded: list[Task]) -> None:
    """Go on without these tasks' files, in every split, input and stage that reads them."""
    tasks = _sharing_files(job.stages[0], stranded)
    for stage in job.stages:
        for task in (stage.tasks[each.index] for each in tasks if stage.reads_dataset):
            task.skipped = True
            _withdraw(world, task, "a file that it reads is out of reach")
    job.missed.update(dict.fromkeys(path for task in tasks for path in task.plan.paths))
    redo_after(world, job.stages[0])


def wake_delayed(world: World, job: Job, until: float) -> None:
    for task in [task for task, due in job.delayed.items() if due <= until]:
        del job.delayed[task]
        task.delayed = False
        ledger.refresh(world, task)


def _sharing_files(stage: Stage, tasks: list[Task]) -> list[Task]:
    """These tasks, and all that are tied to them by a file: a task is kept or dropped whole."""
    readers = defaultdict(list)
    for task in stage.tasks:
        for path in task.plan.paths:
            readers[path].append(task)
    tied: set[Task] = set()
    paths = [path for task in tasks for path in task.plan.paths]
    while paths:
        for task in readers.pop(paths.pop(), ()):
            if task not in tied:
                tied.add(task)
                paths += task.plan.paths
    return [task for task in stage.tasks if task in tied]


def _withdraw(world: World, task: Task, why: str) -> None:
    ledger.stop(world, task, "discarded", why)
    if task.last:
        ledger.move(world, task.last, "discarded", why)
        ledger.count(task, None)
    ledger.refresh(world, task)


def _lose(world: World, task: Task, name: str, why: str) -> None:
    if task.last and task.last.node == name and task.last.state == "succeeded":
        ledger.move(world, task.last, "lost", why)
    elif task.held and task.held.node == name:
        ledger.move(world, task.held, "discarded", why)
    ledger.refresh(world, task)


def _charge(world: World, task: Task, name: str, failure: Failure) -> None:
    job = task.stage.job
    task.failures += 1
    task.avoid |= {name}
    if task.failures < job.request.spec.max_attempts:
        world.note(job, f"{task} will run again; on {name}: {failure.message}")
    elif not task.running:
        tries = f"{task} ({task.plan.label}) failed {counted(task.failures, 'time')}"
        message = f"{tries}, last on {name}: {failure.message}"
        traceback = failure.traceback and f"{message}\n{failure.traceback}"
        ending.fail(world, job, replace(failure, message=message, traceback=traceback), task)


def _blame_producers(world: World, reader: Task, failure: Failure) -> None:
    before = reader.stage.before
    if before is None or not (failure.sources or failure.unreachable):
        _charge(world, reader, "a node", failure)
        return
    named = set(failure.sources)
    suspects = [
        task
        for task in before.tasks
        if task.last and (task.last.id in named or task.last.node in failure.unreachable)
    ]
    if len(failure.unreachable) == 1 and _go_to_input(world, reader.stage, failure, suspects):
        suspects = [t for t in suspects if t.last and t.last.node != reader.stage.pinned]
    else:
        for name in failure.unreachable:
            if name in world.nodes:
                _rest(world, world.nodes[name])
    blamed = {task: task.last.node for task in suspects if task.last and task.state == "succeeded"}
    for task, name in blamed.items():
        task.avoid |= {name}
        _lose(world, task, name, f"its output could not be used: {failure.message}")
    for task, name in blamed.items():
        if not before.job.ended:
            _charge(world, task, name, failure)


def _go_to_input(world: World, stage: Stage, failure: Failure, producers: list[Task]) -> bool:
    """If only an unreachable node has the files, the next stage can still run on that node."""
    name = failure.unreachable[0]
    node = world.nodes.get(name)
    only_there = any(t.plan.pieces and t.plan.pieces[0].file.holders == (name,) for t in producers)
    if not (node and only_there and stage.accepts(node)):
        return False
    if not stage.pinned:
        stage.pinned = name
        world.note(stage.job, f"other nodes cannot reach {name}, so the reducers go to it")
        reconsider(world, node)
    return True


def _wait_for_copies(world: World, attempt: Attempt, failure: Failure) -> None:
    task = attempt.task
    if attempt.node not in task.holders and task.stage.backlog.has_holder(task, task.avoid):
        # Reading from afar was our own idea, and the holder can still do the work.
        task.avoid |= {attempt.node}
        return
    job = task.stage.job
    spec = job.request.spec
    avoid = task.avoid
    _charge(world, task, attempt.node, failure)
    task.avoid = avoid  # The reader's node was not at fault.
    task.delayed = True
    job.delayed[task] = world.now + spec.wait_for_nodes / max(1, spec.max_attempts - 1)


def _mark_unreachable(world: World, name: str) -> None:
    node = world.nodes.get(name)
    if node and node.serves:
        node.unreachable_until = world.now + world.outside.lease
        reconsider(world, node)


def _strike(world: World, node: Node) -> None:
    node.strikes += 1
    if node.strikes >= _STRIKES_TO_REST:
        _rest(world, node)


def _rest(world: World, node: Node) -> None:
    if node.works and any(other.works for other in world.nodes.values() if other is not node):
        seconds = min(world.outside.lease * 2**node.rests, _LONGEST_REST_SECONDS)
        node.resting_until = world.now + seconds
        node.rests += 1
        node.strikes = 0
        reconsider(world, node)
