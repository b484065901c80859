"""Thousands of seeded runs with faults. Every one must end, and none with a wrong result."""

import os
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from mrjobs.protocol.spec import JobSpec
from mrjobs.protocol.work import Shape, StageShape
from mrjobs.scheduling.plans import Request
from tests.scheduling.simulation import MISREAD, Simulation

RUNS = int(os.environ.get("MRJOBS_SIMULATIONS", 2000))
BATCHES = 10
FAULTS_END = 15
PIPELINES = [
    ["map_line"],
    ["map_line", None],
    ["mapper", None],
    ["map_record", None, None],
    ["map_batch", None, "map_batch", None],
]


def check_invariants(sim):
    world = sim.scheduler.world
    for node in world.nodes.values():
        assert len(node.running) <= node.info.slots
        assert len({attempt.slot for attempt in node.running.values()}) == len(node.running)
        assert node.online or not node.running
    running = set()
    for job in world.jobs.values():
        for stage in job.stages:
            states = Counter(task.state for task in stage.tasks)
            assert stage.backlog.size == states["pending"]
            assert stage.unfinished == len(stage.tasks) - states["succeeded"] - states["skipped"]
            running |= {attempt.id for task in stage.tasks for attempt in task.running}
        stored = sim.database.attempts.get(job.id, {}).values()
        committed = Counter((a.stage, a.index) for a in stored if a.state == "succeeded")
        assert set(committed.values()) <= {1}, "two attempts committed one task"
    assert running == world.running.keys()


def random_cluster(rng):
    sim = Simulation(rng, check_invariants)
    names = "abcd"[: rng.randint(1, 4)]
    files = {name: {} for name in names}
    for number in range(rng.randint(1, 5)):
        size = rng.choice([0, 8, 30, 70])
        for name in rng.sample(names, rng.randint(1, len(names))):
            files[name][f"d/{number}.csv"] = size
    for name in names:
        sim.add_host(name, rng.randint(1, 3) if name == "a" else rng.randint(0, 2), files[name])
    return sim


def random_job(rng, id):
    spec = JobSpec(
        builtin="any",
        inputs={"": ("d/*",)},
        split_size=rng.choice([None, 13, 25]),
        reducers=rng.choice([None, 2, 3]),
        priority=rng.randint(0, 1),
        max_attempts=100,
        wait_for_nodes=200,
    )
    forms = rng.choice(PIPELINES)
    stages = tuple(StageShape("stage", form) for form in forms)
    return Request(id, spec), Shape(stages=stages, reuse=rng.random() < 0.7)


def schedule_faults(sim, rng):
    for _ in range(rng.randint(0, 5)):
        host = rng.choice(list(sim.hosts.values()))
        fault = rng.choice(
            [
                (host.fail, rng.uniform(0.5, 9), True),
                (host.fail, rng.uniform(0.5, 9), False),
                (lambda host=host: host.outputs.clear(),),
                (sim.restart_coordinator,),
                (sim.cancel_and_retry, "job0"),
            ]
        )
        sim.later(rng.uniform(0, FAULTS_END / 2), *fault)
    sim.later(FAULTS_END, setattr, sim, "faulty", False)


def check_result(sim, id):
    ended = sim.database.ended.get(id)
    assert ended, f"the job never ended: {sim.scheduler.summary(id)}"
    assert ended.manifest, ended.failure
    stages = sim.database.stages[id]
    lineage = set().union(*(sim.results[part.attempt][1] for part in ended.manifest.parts))
    assert MISREAD not in lineage
    expected = [(stage, index) for stage, tasks in enumerate(stages) for index in range(len(tasks))]
    assert sorted((stage, index) for stage, index, _ in lineage) == expected
    assert ended.summary.counters == {"tasks": len(expected)}


@pytest.mark.parametrize("batch", range(BATCHES))
def test_jobs_end_with_one_consistent_result_whatever_goes_wrong(batch):
    for seed in range(batch, RUNS, BATCHES):
        rng = random.Random(seed)
        sim = random_cluster(rng)
        ids = [f"job{number}" for number in range(rng.randint(1, 2))]
        try:
            request, shape = random_job(rng, "job0")
            sim.submit(request, shape)
            if len(ids) > 1 and rng.random() < 0.5:
                sim.submit(*random_job(rng, "job1"))
            schedule_faults(sim, rng)
            sim.run(until=1000)
            if ids[-1] not in sim.database.requests:
                sim.submit(replace(request, id="job1"), shape)
                schedule_faults(sim, rng)
                sim.run(until=2000)
            for id in ids:
                check_result(sim, id)
            assert not sim.scheduler.world.jobs and not sim.scheduler.world.running
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
