"""A re-run reads only what changed, and always equals a run that reuses nothing."""

import os
import random
from collections import Counter

import mrjobs

SCRIPT = """
    from mrjobs import agg, job

    reuse = True

    def map_line(line, emit):
        job.count("lines")
        for word in line.split():
            emit(word, {weight} * job.args["scale"])
        if "w00" in line:
            raise ValueError(line)

    reducer = agg.sum
"""


class Experiment:
    """A dataset on two nodes and a job over it. Each method named in EDITS changes one thing."""

    EDITS = ("add", "append", "rewrite", "disguise", "rename", "delete", "script", "argument")

    def __init__(self, cluster, folder, seed):
        self.cluster, self.folder, self.choose = cluster, folder, random.Random(seed)
        self.files = []
        self.weight = self.scale = 1

    def text(self, lines):
        word = lambda: f"w{self.choose.randrange(60):02}"  # noqa: E731
        return "".join(f"{word()} {word()} {word()}\n" for _ in range(lines))

    def name(self):
        return f"{self.choose.randrange(10**9):09}.txt"

    def add(self):
        node = self.cluster.nodes[self.choose.choice("ab")]
        lines = self.choose.choice([1, 5, 20, 200])
        self.files.append(node.write(f"{self.folder}/{self.name()}", self.text(lines)))

    def append(self):
        with self.choose.choice(self.files).open("a") as file:
            file.write(self.text(3))

    def rewrite(self):
        self.choose.choice(self.files).write_text(self.text(10))

    def disguise(self):
        """Other content, at the same size and with the old time put back."""
        file = self.choose.choice(self.files)
        before = file.stat()
        file.write_text(self.text(file.read_text().count("\n")))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert file.stat().st_size == before.st_size

    def rename(self):
        index = self.choose.randrange(len(self.files))
        self.files[index] = self.files[index].rename(self.files[index].with_name(self.name()))

    def delete(self):
        self.files.pop(self.choose.randrange(len(self.files))).unlink()

    def script(self):
        self.weight += 1

    def argument(self):
        self.scale += 1

    def run(self, reuse):
        job = self.cluster.client.submit(
            self.cluster.script(SCRIPT.format(weight=self.weight)),
            self.folder,
            args={"scale": self.scale},
            split_size=1000,
            partition_max=3,
            max_bad_records=10_000,
            reuse=reuse,
        )
        result = job.result(timeout=60)
        bad = [(record["path"], record["line"], record["text"]) for record in job.bad_records()]
        return result.summary, (list(result), result.summary.counters, bad)

    def expected(self):
        lines = [line for file in self.files for line in file.read_text().splitlines()]
        counts = Counter(" ".join(line for line in lines if "w00" not in line).split())
        return sorted((word, n * self.weight * self.scale) for word, n in counts.items())


def test_random_edits_never_leave_a_stale_result(healthy, folder):
    experiment = Experiment(healthy, folder, seed=2 if healthy.outside_broker else 1)
    for _ in range(12):
        experiment.add()
    assert experiment.run(reuse=True)[0].reused_bytes == 0
    untouched = experiment.run(reuse=True)[0]
    assert untouched.reused_bytes > untouched.input_bytes / 2

    for edit in experiment.choose.sample(Experiment.EDITS * 2, 2 * len(Experiment.EDITS)):
        getattr(experiment, edit)()
        summary, incremental = experiment.run(reuse=True)
        fresh_summary, fresh = experiment.run(reuse=False)
        assert incremental == fresh, f"after {edit}"
        assert incremental[0] == experiment.expected(), f"after {edit}"
        assert fresh_summary.reused_bytes == 0
        assert (summary.reused_bytes == 0) == (edit in ("script", "argument")), f"after {edit}"


def test_one_owners_output_is_not_reused_by_another(cluster, folder):
    cluster.write(f"{folder}/1.txt", "mine")
    with mrjobs.Client(cluster.url, cluster.add_user("neighbour")) as other:
        clients = (cluster.client, cluster.client, other)
        results = [client.submit("wordcount", folder).result(timeout=60) for client in clients]
    assert [result.summary.reused_bytes for result in results] == [0, 4, 0]
