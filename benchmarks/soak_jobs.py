"""The soak's seeded inputs and jobs, each with an answer worked out in plain Python."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import mrjobs
from mrjobs.errors import Unreachable
from tests.support.cluster import Cluster

TOTALS = """
    from mrjobs import agg

    columns = {"user": str, "amount": int}

    def map_batch(frame, emit):
        emit.frame(frame, key="user", value="amount")

    reducer = agg.sum
"""
HISTORIES = """
    def map_record(record, emit):
        emit(record["user"], int(record["amount"]))

    def reducer(user, amounts):
        return list(amounts)
"""
TWO_ROUNDS = """
    from mrjobs import Step, agg

    def words(line, emit):
        for word in line.split():
            emit(word, 1)

    def by_count(word, count, emit):
        emit(count, 1)

    steps = [Step(map_line=words, reducer=agg.sum), Step(map_pair=by_count, reducer=agg.sum)]
"""
SLOW = """
    import time

    def mapper(files, emit):
        for file in files:
            time.sleep(0.1)
            emit(file.name, file.stat().st_size)

    reducer = None
"""
FAILING = """
    def map_line(line, emit):
        raise ValueError("as planned")

    reducer = None
"""


@dataclass(frozen=True)
class Case:
    name: str
    job: Path | str
    dataset: str
    expected: dict | str  # The result, or words of the error.
    options: dict = field(default_factory=dict)
    interrupted: bool = False

    def run(self, client: mrjobs.Client, seconds: float) -> None:
        """Raises if the outcome is wrong, and then leaves the job to be looked at."""
        job = client.submit(self.job, self.dataset, name=self.name, **self.options)
        if self.interrupted:
            with suppress(mrjobs.MrjobsError):  # It may have ended already.
                job.cancel()
            while job.wait(seconds)["state"] == "cancelled":
                with suppress(Unreachable):  # A kill cut off the answer, so look again.
                    job.retry()
        status = job.wait(seconds)
        if isinstance(self.expected, str):
            assert self.expected in status["error"], f"{job.id}: {status['error']}"
        else:
            assert job.result().to_dict() == self.expected, f"{job.id} has a wrong result"
        try:
            job.delete()
        except Unreachable:
            if any(found["id"] == job.id for found in client.jobs()):
                job.delete()


def make_cases(cluster: Cluster, nodes: Sequence[str], seed: int) -> list[Case]:
    """Every file is on two nodes, so that no single kill puts one out of reach."""
    choose = random.Random(seed)

    def place(path: str, lines: list[str]) -> int:
        text = "\n".join(lines) + "\n"
        for name in choose.sample(nodes, 2):
            cluster.nodes[name].write(path, text)
        return len(text)

    words, sizes, amounts = Counter(), {}, defaultdict(list)
    for number in range(6):
        lines = [" ".join(f"w{choose.randrange(3000)}" for _ in range(9)) for _ in range(3000)]
        sizes[f"{number}.txt"] = place(f"data/texts/{number}.txt", lines)
        words.update(" ".join(lines).split())
        rows = [(f"u{choose.randrange(500)}", choose.randrange(1000)) for _ in range(5000)]
        place(f"data/sales/{number}.csv", ["user,amount", *(f"{u},{a}" for u, a in rows)])
        for user, amount in rows:
            amounts[user].append(amount)
    place("data/tiny.txt", ["to be or not to be"])

    totals = {user: sum(values) for user, values in amounts.items()}
    texts, sales, script = "data/texts", "data/sales", cluster.script
    split = {"split_size": "64kB", "reducers": 3}
    return [
        Case("tiny", "wordcount", "data/tiny.txt", {"to": 2, "be": 2, "or": 1, "not": 1}),
        Case("words", "wordcount", texts, words, split | {"reuse": False}),
        Case("words again", "wordcount", texts, words, split),
        Case("cancel and retry", "wordcount", texts, words, split, interrupted=True),
        Case("totals", script(TOTALS), sales, totals),
        Case("histories", script(HISTORIES), sales, amounts, {"split_size": "16kB", "reducers": 4}),
        Case("two rounds", script(TWO_ROUNDS), texts, Counter(words.values()), split),
        Case("slow", script(SLOW), texts, sizes, {"partition_max": 1}),
        Case("failing", script(FAILING), texts, "as planned"),
    ]
