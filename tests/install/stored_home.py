"""Makes this version's entry in `homes/`, which every later version must still open.

Run it once for each release, and never replace an entry that has been released:

    .venv/bin/python -m tests.install.stored_home
"""

import shutil
import tempfile
from pathlib import Path

import mrjobs
from mrjobs.cli.serving import archive
from tests.support.cluster import Cluster

HOMES = Path(__file__).with_name("homes")
NUMBERS = "1\n2\nthree\n4\n"
PARITY = """
    from datetime import date

    from mrjobs import job

    key_names = ("odd", "day")

    def map_line(line, emit):
        job.count("numbers")
        emit((int(line) % 2 == 1, date(2027, 1, 2)), int(line))

    def reducer(key, values):
        print("reducing", key[0])
        return {"numbers": list(values), "large": 2**70}
"""


def fill(cluster: Cluster) -> None:
    cluster.write("data/numbers.txt", NUMBERS)
    script = cluster.script(PARITY, "parity.py")
    submit = cluster.client.submit
    submit("wordcount", "data/numbers.txt", name="words").result()
    submit(script, "data/numbers.txt", name="parity", max_bad_records=1).result()
    assert submit(script, "data/numbers.txt", name="failed").wait()["state"] == "failed"
    cluster.add_user("reader", password="a stored password")


def store(target: Path) -> None:
    # Paths end up in the database, so this one says nothing of the machine.
    with tempfile.TemporaryDirectory(prefix="mrjobs-", dir="/tmp") as folder:
        with Cluster(Path(folder), slots=1) as cluster:
            fill(cluster)
        # They are made anew on the next start, and secrets have no place in a repository.
        shutil.rmtree(cluster.home / "secrets")
        for name in ("client.json", "addresses.json"):
            (cluster.home / name).unlink()
        target.parent.mkdir(exist_ok=True)
        target.unlink(missing_ok=True)
        archive.write(cluster.home, target, with_database=True)
    target.chmod(0o644)


if __name__ == "__main__":
    store(HOMES / f"{mrjobs.__version__}.tar.gz")
