"""A home written by any released version opens in this one."""

from datetime import date

import pytest

import mrjobs
from tests.install.stored_home import HOMES, NUMBERS
from tests.support.cluster import Cluster

DAY = date(2027, 1, 2)


def test_this_version_has_stored_one():
    assert (HOMES / f"{mrjobs.__version__}.tar.gz").exists(), "see stored_home.py"


@pytest.mark.parametrize("stored", sorted(HOMES.glob("*.tar.gz")), ids=lambda path: path.name)
def test_its_jobs_results_and_accounts_are_all_there(stored, tmp_path):
    cluster = Cluster(tmp_path, slots=1)
    assert cluster.cli("restore", stored).returncode == 0
    with cluster:
        jobs = {job["name"]: cluster.client.job(job["id"]) for job in cluster.client.jobs()}
        assert jobs["words"].result().to_dict() == dict.fromkeys(NUMBERS.split(), 1)

        parity = jobs["parity"]
        assert parity.result().to_dict() == {
            (False, DAY): {"numbers": [2, 4], "large": 2**70},
            (True, DAY): {"numbers": [1], "large": 2**70},
        }
        assert parity.status()["counters"] == {"numbers": 3}
        assert [(bad["line"], bad["text"]) for bad in parity.bad_records()] == [(3, "three")]
        assert "reducing True" in parity.logs()
        assert "def map_line" in cluster.http.get(f"/api/jobs/{parity.id}/script/").text

        assert "ValueError" in jobs["failed"].status()["error"]
        signed_in = cluster.django("""
            from django.contrib.auth import authenticate
            print(authenticate(username="reader", password="a stored password"))
        """)
        assert signed_in.strip() == "reader"

        # Its stored plan still loads: the retry gets as far as missing the file.
        jobs["failed"].retry()
        with pytest.raises(mrjobs.JobFailed, match=r"numbers\.txt"):
            jobs["failed"].result(timeout=60)

        cluster.write("data/new.txt", "new")
        assert cluster.client.submit("wordcount", "data").result(timeout=60).to_dict() == {"new": 1}
