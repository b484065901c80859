"""The scheduler alone: a large cluster played in virtual time, with every event timed."""

import heapq
import random
import time
from array import array
from itertools import count

from mrjobs.limits import MB
from mrjobs.protocol.files import DataFile, Stamp
from mrjobs.protocol.messages import Heartbeat, NodeInfo, Report, Running
from mrjobs.protocol.spec import JobSpec
from mrjobs.protocol.work import Outcome, Piece, Shape, StageShape
from mrjobs.scheduling import events
from mrjobs.scheduling.plans import JobPlan, Request, TaskPlan
from mrjobs.scheduling.scheduler import TICK_SECONDS, Scheduler
from mrjobs.scheduling.state import Surroundings

SLOTS = 8
REPLICAS = 2
TASK_BYTES = 64 * MB
DYING_SHARE = 0.002


def simulate(nodes: int, tasks: int, seed: int = 1) -> dict[str, float]:
    """Microseconds an event on average, and at p99 for each task that an event affects."""
    rng = random.Random(seed)
    infos = {f"n{n}": NodeInfo(name=f"n{n}", slots=SLOTS) for n in range(nodes)}
    ids, order = count(), count()
    scheduler = Scheduler(Surroundings(new_id=lambda: str(next(ids)), lease=15))
    agenda: list[tuple[float, int, object]] = [(0.0, next(order), name) for name in infos]
    agenda += [(0.0, next(order), _job(rng, list(infos), tasks)), (0.1, next(order), events.Tick())]
    dying = set(list(infos)[: int(nodes * DYING_SHARE)])
    total, each, ended = 0.0, array("d"), False
    while not ended:
        now, _, event = heapq.heappop(agenda)
        sender = event if isinstance(event, str) else getattr(event, "node", None)
        if sender in dying and now > 20:
            continue
        if isinstance(event, str | events.Tick):
            pause = 1.0 if isinstance(event, str) else TICK_SECONDS
            heapq.heappush(agenda, (now + pause, next(order), event))
        if isinstance(event, str):
            event = _heartbeat(scheduler, infos[event])
        began = time.perf_counter()
        instructions = scheduler.handle(event, now)
        seconds = time.perf_counter() - began
        affected = {id(i.task) for i in instructions if isinstance(i, events.TaskChanged)}
        total += seconds
        each.append(seconds / (len(affected) or 1))
        for instruction in instructions:
            if isinstance(instruction, events.JobEnded):
                assert instruction.manifest, instruction.failure
                ended = True
            elif isinstance(instruction, events.AttemptStarted):
                attempt = instruction.attempt
                report = Report(attempt.node, attempt.id, Outcome(output_bytes=MB))
                heapq.heappush(agenda, (now + rng.uniform(1, 3), next(order), report))
    p99 = sorted(each)[int(len(each) * 0.99)]
    return {"events": len(each), "mean_us": 1e6 * total / len(each), "p99_us": 1e6 * p99}


def _heartbeat(scheduler: Scheduler, info: NodeInfo) -> Heartbeat:
    node = scheduler.world.nodes.get(info.name)
    running = tuple(Running(attempt) for attempt in (node.running if node else ()))
    return Heartbeat(info=info, incarnation=1, running=running)


def _job(rng: random.Random, nodes: list[str], tasks: int) -> events.JobResumed:
    plans, stamp = [], Stamp(TASK_BYTES)
    for rank in range(tasks):
        holders = rng.sample(nodes, min(REPLICAS, len(nodes)))
        file = DataFile(f"d/{rank}", TASK_BYTES, dict.fromkeys(holders, stamp))
        pieces = (Piece(file, "", 0, TASK_BYTES, rank),)
        plans.append(TaskPlan(pieces, TASK_BYTES, TASK_BYTES, dict.fromkeys(holders, TASK_BYTES)))
    shape = Shape(stages=(StageShape("map", "map_line"), StageShape("reduce")))
    request = Request("job", JobSpec(builtin="wordcount", inputs={}, allow_missing=True))
    return events.JobResumed(request, JobPlan(shape=shape), [plans])
