"""The REST API and the Python client, against real nodes."""

import csv
import gzip
import io
import json
import math
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import polars as pl
import pytest

import mrjobs
from mrjobs.client import Refused
from tests.api.gated import GATED


@pytest.fixture
def words(cluster, folder):
    cluster.nodes["a"].write(f"{folder}/one.txt", "to be =1+1\n")
    cluster.nodes["b"].write(f"{folder}/two.txt.gz", gzip.compress(b"to be or\n"))
    return folder


COUNTS = {"=1+1": 1, "be": 2, "or": 1, "to": 2}


def test_one_request_runs_a_job_and_every_form_of_its_result_agrees(cluster, words):
    http = cluster.http
    job = http.post("/api/jobs/?wait=60", json={"builtin": "wordcount", "datasets": words}).json()
    assert (job["state"], job["files_by_node"]) == ("succeeded", {"a": 1, "b": 1})
    address = f"/api/jobs/{job['id']}/result"
    first = http.get(f"{address}/?limit=3").json()
    pairs = first["results"] + http.get(first["next"]).json()["results"]
    assert pairs == [{"key": key, "value": count} for key, count in COUNTS.items()]
    assert [json.loads(line) for line in http.get(f"{address}.jsonl").text.splitlines()] == pairs
    assert http.get(f"{address}/?table=true&offset=3").json()["results"] == [["to", 2]]
    assert dict(pl.read_parquet(http.get(f"{address}.parquet").content).rows()) == COUNTS
    table = http.get(f"{address}.csv")
    assert list(csv.reader(io.StringIO(table.text)))[:2] == [["key", "value"], ["'=1+1", "1"]]
    assert table.headers["Content-Disposition"] == f'attachment; filename="{job["id"]}.csv"'
    assert "'" not in http.get(f"{address}.csv?exact=true").text


def test_a_large_result_streams_whole(cluster, folder):
    cluster.write(f"{folder}/many.txt", "".join(f"w{number}\n" for number in range(60_000)))
    job = cluster.client.submit("wordcount", folder)
    assert len(job.result()) == 60_000
    download = cluster.http.get(f"/api/jobs/{job.id}/result.jsonl")
    assert download.headers["Transfer-Encoding"] == "chunked"
    assert download.content.count(b"\n") == 60_000


def test_types_arguments_and_shipped_files_survive_the_trip(cluster, folder, tmp_path):
    cluster.write(f"{folder}/x.txt", "x\n")
    shipped = tmp_path / 'é "a&amp;b";.bin'
    shipped.write_bytes(b"\r\n--\xff\0")
    script = cluster.script("""
        from datetime import date
        from decimal import Decimal
        from mrjobs import job

        def map_line(line, emit):
            emit((date(2027, 1, 2), None), [Decimal("1.10"), {1}, job.args["wide"]])
            emit("file", job.side(job.args["name"]).read_bytes())
            emit("infinite", job.args["infinite"])

        reducer = None
    """)
    args = {"wide": 2**80, "infinite": math.inf, "name": shipped.name}
    assert cluster.client.submit(script, folder, files=[shipped], args=args).result().to_dict() == {
        (date(2027, 1, 2), None): [Decimal("1.10"), {1}, 2**80],
        "file": b"\r\n--\xff\0",
        "infinite": math.inf,
    }


def test_every_option_reaches_the_server(cluster, words):
    options = {
        "split_size": 4096, "partition_max": 2, "reducers": 2, "max_bad_records": 1, "timeout": 90,
        "memory": 2**31, "name": "all of them", "priority": -1, "nodes": ["a", "b"],
        "locality": "strict", "max_attempts": 2, "wait_for_nodes": 5, "allow_missing": True,
        "reuse": False, "modified_since": 1000, "read": {"na": ["-"], "separator": "\t"},
        "inputs": {"left": [words]}, "sides": {"one": f"{words}/one.txt"},
    }  # fmt: skip
    job = cluster.client.submit("wordcount", output=None, **options)
    assert json.loads(job.fetch("spec/")).items() >= options.items()
    assert job.result().to_dict() == COUNTS


def test_a_failure_carries_the_scripts_line_and_record(cluster, words):
    script = cluster.script("def map_line(line, emit):\n    int(line)\nreducer = None")
    with pytest.raises(mrjobs.JobFailed, match="ValueError") as caught:
        cluster.client.submit(script, f"{words}/one.txt").result()
    assert (caught.value.failure.script_line, caught.value.failure.record) == (2, "to be =1+1")


def test_a_timeout_leaves_the_job_running_and_a_cancelled_job_resumes(cluster, words, gate):
    job = cluster.client.submit(cluster.script(GATED), words, args={"gate": str(gate.path)})
    with pytest.raises(TimeoutError):
        job.result(timeout=0.05)
    assert job.cancel()["state"] == "cancelled"
    with pytest.raises(mrjobs.JobFailed, match="cancelled by admin"):
        job.result()
    gate.open()
    job.retry()
    assert len(job.result()) == 2
    with pytest.raises(Refused, match="cannot be cancelled"):
        job.cancel()
    job.delete()
    with pytest.raises(mrjobs.UsageError, match="there is no job"):
        job.status()


def test_threads_share_a_client_and_a_key_makes_one_job(cluster, words):
    def count(_):
        job = cluster.client.submit("wordcount", words, idempotency_key=words)
        return job.id, job.result().to_dict()

    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(count, range(6)))
    assert answers == [(answers[0][0], COUNTS)] * 6


def test_datasets_are_listed_browsed_and_previewed(cluster, words):
    files = cluster.client.ls(words)["files"]
    assert [file["nodes"] for file in files] == [["a"], ["b"]]
    assert [item["name"] for item in cluster.client.browse(words)] == ["one.txt", "two.txt.gz"]
    preview = cluster.http.get("/api/datasets/preview/", params={"path": files[1]["path"]})
    assert preview.json()["lines"] == ["to be or"]
    assert cluster.http.get("/api/datasets/preview/", params={"path": words}).status_code == 404
    with pytest.raises(mrjobs.UsageError, match="nowhere"):
        cluster.client.ls("nowhere/*")


def test_plan_and_sample_store_no_job(cluster, words):
    before = len(cluster.client.jobs(None))
    plan = cluster.client.plan("wordcount", words, locality="strict")
    assert sorted(task["node"] for task in plan["tasks"]) == ["a", "b"]
    assert ["'to'", "1"] in cluster.client.sample("wordcount", words)["pairs"]
    with pytest.raises(mrjobs.JobFailed, match="SyntaxError"):
        cluster.client.plan(cluster.script("def ("), words)
    assert len(cluster.client.jobs(None)) == before


def test_a_waiting_client_outlives_the_web_server(start_cluster, gate):
    cluster = start_cluster(slots=1)
    cluster.write("data/x.txt", "x\n")
    job = cluster.client.submit(cluster.script(GATED), "data", args={"gate": str(gate.path)})
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(job.result, 120)
        web = cluster.part("web")
        for process in (*web.children(), web):
            process.kill()
        gate.open()
        assert waiting.result().to_dict() == {"x": 1}
