"""mrjobs on a warm cluster, through each way in."""

import json
import os
import subprocess
import sys
import time
import uuid
from functools import cache
from pathlib import Path

import httpx

import mrjobs
from benchmarks import JOBS
from benchmarks.answers import Reported, digest
from benchmarks.sides.commands import command, pairs_of

_MOMENTS = ("count", "mean", "variance", "skewness", "kurtosis")


@cache
def _client():
    return mrjobs.Client()


@cache
def _http():
    found = json.loads(Path(os.environ["MRJOBS_HOME"], "client.json").read_text())
    headers = {"Authorization": f"Bearer {found['token']}"}
    return httpx.Client(base_url=found["url"], headers=headers, timeout=600, trust_env=False)


def _start(job, *datasets, shipped=False, reuse=False, **options):
    program = JOBS / job if job.endswith(".py") else job
    files = [JOBS / "shared.py"] if shipped else []
    return _client().submit(program, *datasets, files=files, reuse=reuse, **options)


def _result(folder, job, root="data", **options):
    return _start(job, f"{root}/{folder.name}", **options).result()


def to_dict(folder, **options):
    return _result(folder, **options).to_dict()


def to_table(folder, **options):
    return _result(folder, **options).to_polars()


def to_file(folder, **options):
    _result(folder, **options).write("ours.parquet")
    return Path("ours.parquet")


def moments(folder):
    (value,) = to_dict(folder, job="moments", args={"column": "amount"}).values()
    return [tuple(value[name] for name in _MOMENTS)]


def placed_by_hand(folder, job, shares):
    """The group-by with each node given its files: several jobs at once, their results added."""
    import polars as pl

    jobs = [_start(job, *paths, nodes=[node]) for node, paths in shares.items()]
    return pl.concat(job.result().to_polars() for job in jobs).group_by("key").sum()


def _write(job, dataset, **options):
    name = uuid.uuid4().hex
    _start(job, dataset, output=f"out/{name}", **options).result()
    return name


@cache
def _blocked(folder):
    return "out/" + _write("matrix", f"data/{folder.name}")


def _timed_matrix(job, dataset, **options):
    """The output stays on the nodes: it is read back, to be checked, after the clock stops."""
    began = time.perf_counter()
    name = _write(job, dataset, **options)
    seconds = time.perf_counter() - began
    return Reported(seconds, digest(mrjobs.read_matrix(Path(os.environ["BENCH_OUTPUT"], name))))


def to_blocks(folder):
    return _timed_matrix("matrix", f"data/{folder.name}")


def matmul(folder, right):
    return _timed_matrix("matmul", _blocked(folder), sides={"right": _blocked(Path(right))})


def by_command(folder, job):
    return pairs_of(command("submit", JOBS / job, f"data/{folder.name}", "--no-reuse"))


def by_rest(folder, job):
    body = {"script": (JOBS / job).read_text(), "datasets": [f"data/{folder.name}"], "reuse": False}
    status = _http().post("/api/jobs/?wait=30", json=body).raise_for_status().json()
    while status["state"] in ("queued", "running"):
        status = _http().get(f"/api/jobs/{status['id']}/?wait=30").raise_for_status().json()
    return pairs_of(_http().get(f"/api/jobs/{status['id']}/result.jsonl").raise_for_status().text)


@cache
def _browser(user, password):
    browser = httpx.Client(base_url=_http().base_url, timeout=600, trust_env=False)
    browser.get("/sign-in/").raise_for_status()
    _post_form(browser, "/sign-in/", username=user, password=password)
    return browser


def _post_form(browser, path, **fields):
    """Where the page then leads."""
    token = next(cookie.value for cookie in browser.cookies.jar if "csrf" in cookie.name)
    return browser.post(path, data=fields | {"csrfmiddlewaretoken": token}).headers["Location"]


def by_pages(folder, job, user, password):
    """The requests that a browser makes: the form, the job's page, and the download."""
    browser = _browser(user, password)
    script = {"program": "script", "script_name": job, "script": (JOBS / job).read_text()}
    page = _post_form(
        browser, "/jobs/new/", datasets=f"data/{folder.name}", no_reuse="on", **script
    )
    browser.get(page).raise_for_status()
    return pairs_of(browser.get(f"/api{page}result.jsonl?wait=60").raise_for_status().text)


@cache
def _finished_job(folder):
    job = _start("wordcount", f"data/{folder.name}")
    job.wait()
    return job.id


def any_command(folder, words):
    fill = {"JOB": _finished_job(folder), "DATASET": f"data/{folder.name}"}
    command(*(fill.get(word, word) for word in words.split()))


def command_on_job(folder, word):
    """Only the command is timed, not the making of a job in the state that it needs."""
    job = _start("stuck.py", f"data/{folder.name}")
    if word != "cancel":
        job.cancel()
    began = time.perf_counter()
    command(word, job.id)
    seconds = time.perf_counter() - began
    if word == "retry":
        job.cancel()
    return Reported(seconds, None)


def bare_python(folder):
    subprocess.run([sys.executable, "-c", "pass"], check=True)
