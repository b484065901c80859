"""Time every page and API list with 100,000 jobs stored and a 20,000-task job running.

    python -m benchmarks.pages

The rows are written straight into a throwaway database (SQLite, or an empty one at DATABASE_URL),
and each page is asked for in this process, through all of Django's middleware.
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
import uuid
from datetime import timedelta
from typing import Any

TARGET_MS = 200
_REPEATS = 7


def seed(owner: Any, jobs: int, tasks: int, nodes: int = 3, slots: int = 4) -> Any:
    """Store finished jobs of two tasks each, and return a running one that is nearly done."""
    from django.utils import timezone

    from mrjobs.jobs.models import Attempt, Job, JobEvent, Node, Task
    from mrjobs.jobs.models.fields import encode
    from mrjobs.protocol.messages import NodeInfo
    from mrjobs.protocol.results import Phase, Summary
    from mrjobs.protocol.spec import JobSpec
    from mrjobs.protocol.work import Outcome

    chance, now, lanes = random.Random(1), timezone.now(), nodes * slots
    spec = encode(JobSpec(builtin="wordcount", inputs={"": ("logs/**",)}))
    outcome = encode(Outcome(records_in=1000, records_out=9000, digest="0" * 32, seconds=1.0))
    rows: dict[Any, list[Any]] = {Job: [], Task: [], Attempt: []}

    def add_job(count: int, running: int, began: Any) -> Any:
        phases = (
            Phase("map", count, count - running, running, 1 - running / count),
            Phase("reduce"),
        )
        job = Job(
            owner=owner, name=f"nightly {len(rows[Job])}", program="wordcount",
            dataset=f"logs/2027/{chance.randrange(365)}/**/*.gz", spec_data=spec,
            state="running" if running else "succeeded", created_at=began, started_at=began,
            finished_at=None if running else began + timedelta(seconds=2),
            summary_data=encode(Summary(phases=phases, files=count, input_bytes=count << 20)),
        )  # fmt: skip
        rows[Job].append(job)
        for index in range(count):
            add_task(job, index, "running" if index >= count - running else "succeeded")
        return job

    def add_task(job: Any, index: int, state: str) -> None:
        task = Task(
            id=f"{job.id}-0-{index}", job=job, stage=0, index=index, kind="map", state=state,
            label=f"logs/2027/{index}.gz", input_bytes=1 << 20, plan_data=bytes(150),
        )  # fmt: skip
        began = job.started_at + timedelta(seconds=index // lanes)
        ended = None if state == "running" else began + timedelta(seconds=chance.uniform(0.7, 1))
        attempt = Attempt(
            id=str(uuid.uuid4()), task=task, job=job, stage=0, number=1, incarnation=1,
            node=f"node{index % nodes}", slot=index // nodes % slots, reason="holds all its input",
            state=state, started_at=began, finished_at=ended, local_bytes=1 << 20,
            log="" if index % 10 else "a line of the log\n", outcome_data=outcome,
        )  # fmt: skip
        rows[Task].append(task)
        rows[Attempt].append(attempt)

    def store() -> None:
        for model, made in rows.items():
            model.objects.bulk_create(made, batch_size=2000)
            made.clear()

    for age in range(jobs, 0, -1):
        add_job(2, 0, now - timedelta(days=1, minutes=age))
        if age % 5000 == 1:
            store()
    large = add_job(tasks, min(lanes, tasks), now - timedelta(seconds=tasks // lanes + 1))
    store()
    JobEvent.objects.create(job=large, text=f"split into {tasks:,} map tasks")
    for name in (f"node{index}" for index in range(nodes)):
        info = encode(NodeInfo(name=name, slots=slots))
        fields = {"state": "online", "running": slots, "incarnation": 1, "info_data": info}
        Node.objects.update_or_create(name=name, defaults=fields)
    return large


def addresses(job: Any) -> list[str]:
    attempt = job.attempts.values_list("id", flat=True).first()
    return [
        *("/", "/?page=2", "/?state=failed", "/?q=nightly", "/?q=nothing-like-it", "/jobs/new/"),
        *(f"/jobs/{job.id}/{rest}" for rest in ("", "attempts/", f"attempts/{attempt}/")),
        *(f"/jobs/{job.id}/{rest}" for rest in ("bad-records/", "edit/")),
        *("/nodes/", "/datasets/", "/account/", "/admin/", "/admin/auth/user/"),
        *(f"/admin/jobs/{model}/" for model in ("job", "task", "attempt", "node")),
        *(f"/admin/jobs/{model}/?q={job.id}" for model in ("job", "task", "attempt")),
        *("/admin/jobs/attempt/?state__exact=failed", f"/admin/jobs/job/{job.id}/change/"),
        *("/api/jobs/", "/api/jobs/?search=nothing-like-it", "/api/nodes/"),
        *(f"/api/jobs/{job.id}/{rest}" for rest in ("", "tasks/", "attempts/")),
    ]


def measure(jobs: int, tasks: int, nodes: int) -> bool:
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from mrjobs.jobs.health import mark_coordinator_alive

    call_command("migrate", verbosity=0)
    owner = User.objects.create_superuser("benchmark")
    job = seed(owner, jobs, tasks, nodes)
    browser = Client(SERVER_NAME="localhost")
    browser.force_login(owner)
    print(f"{'median ms':>10} {'CPU ms':>7} {'queries':>8} {'kB':>5}  address")
    slowest = 0.0
    for address in addresses(job):
        mark_coordinator_alive()
        with CaptureQueriesContext(connection) as queries:
            response = browser.get(address)
        count = len(queries)
        if response.status_code != 200:
            sys.exit(f"{address} answered {response.status_code}")
        wall, cpu = _time(browser, address)
        slowest = max(slowest, wall)
        print(f"{wall:10.0f} {cpu:7.0f} {count:8} {len(response.content) / 1024:5.0f}  {address}")
    print(f"The slowest took {slowest:.0f} ms; the target is {TARGET_MS} ms.")
    return slowest < TARGET_MS


def _time(browser: Any, address: str) -> tuple[float, float]:
    from django.core.cache import cache

    walls, cpus = [], []
    for _ in range(_REPEATS):
        cache.clear()  # A large job's first view is its slowest.
        wall, cpu = time.perf_counter(), time.process_time()
        browser.get(address)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return 1000 * statistics.median(walls), 1000 * statistics.median(cpus)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name, default in (("--jobs", 100_000), ("--tasks", 20_000), ("--nodes", 3)):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="mrjobs-pages-") as home:
        os.environ["MRJOBS_HOME"] = home
        from mrjobs import site

        site.setup()
        sys.exit(0 if measure(options.jobs, options.tasks, options.nodes) else 1)


if __name__ == "__main__":
    main()
