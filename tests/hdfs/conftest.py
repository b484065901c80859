import contextlib

import pytest

from mrjobs.storage.namespace import Namespace
from mrjobs.storage.roots import parse_root
from tests.hdfs import hadoop as daemons
from tests.hdfs.disks import HdfsDisk, LocalDisk


@pytest.fixture(scope="package")
def started_hadoop(tmp_path_factory):
    if not daemons.is_installed():
        pytest.skip("Hadoop is not installed: run .ci/hadoop")
    hadoop = daemons.Hadoop(tmp_path_factory.mktemp("hadoop"))
    try:
        hadoop.start()
        yield hadoop
    finally:
        hadoop.stop()


@pytest.fixture
def hadoop(started_hadoop):
    """HDFS with every DataNode running, whatever the test before did to it."""
    started_hadoop.heal()
    return started_hadoop


@pytest.fixture(params=["local", "hdfs"])
def disk(request, tmp_path):
    if request.param == "local":
        return LocalDisk(tmp_path / "disk")
    return HdfsDisk(request.getfixturevalue("hadoop"))


@pytest.fixture
def export():
    """Makes a namespace from `--root` options."""
    with contextlib.ExitStack() as stack:
        yield lambda *roots: stack.enter_context(
            contextlib.closing(Namespace([parse_root(root, "node1") for root in roots]))
        )


@pytest.fixture
def namespace(disk, export):
    return export(f"r={disk.place}:rw")
