"""What only real daemons can show: block holders, permissions, and life without a DataNode."""

import random
import socket

import pytest

from mrjobs.errors import InputError
from mrjobs.storage.hosts import HostMatcher, HostTable
from mrjobs.storage.namenode import NameNode
from mrjobs.storage.roots import HdfsUrl
from mrjobs.storage.webhdfs import WebHdfs
from tests.hdfs.disks import HdfsDisk
from tests.hdfs.hadoop import BLOCK, DATANODES

CONTENT = random.Random(2).randbytes(3 * BLOCK + 100)


@pytest.fixture
def disk(hadoop):
    disk = HdfsDisk(hadoop)
    disk.write("big", CONTENT)
    return disk


def test_a_listing_gives_each_block_its_holders(hadoop, disk, namespace):
    (file,) = namespace.list(["r"]).files
    extents = [(block.offset, block.length) for block in file.blocks]
    assert extents == [(0, BLOCK), (BLOCK, BLOCK), (2 * BLOCK, BLOCK), (3 * BLOCK, 100)]
    matcher = HostMatcher({f"node-{host}": [host] for host in DATANODES}, HostTable())
    assert [[matcher.match(replica) for replica in block.replicas] for block in file.blocks] == [
        [f"node-{host}" for host in hosts] for hosts in hadoop.holders(f"{disk.folder}/big")
    ]
    assert namespace.locate(file.path, file.stamp) is None


def test_both_calls_for_block_locations_agree(disk):
    client = WebHdfs(HdfsUrl.parse(disk.place))
    new, old = NameNode(client), NameNode(client)
    old._has_locations_call = False
    blocks = new.blocks(f"{disk.folder}/big", BLOCK, BLOCK + 1)
    assert len(blocks) == 2
    assert old.blocks(f"{disk.folder}/big", BLOCK, BLOCK + 1) == blocks
    client.close()


def test_a_file_the_user_may_not_read_fails_the_listing(hadoop, disk, export):
    hadoop.write(f"{disk.folder}/private", b"x", permission="600")
    namespace = export(f"r={hadoop.url(disk.folder, user='guest')}")
    with pytest.raises(
        InputError, match="r/private: cannot be read: Permission denied: user=guest"
    ):
        namespace.list(["r"])
    assert len(namespace.list(["r"], for_reading=False).files) == 2
    assert namespace.list(["r/big/below"]).files == []


def test_a_namenode_that_is_down_is_passed_for_the_next(disk, export):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        place = disk.place.replace("://", f"://127.0.0.1:{refusing.getsockname()[1]},")
        assert [file.path for file in export(f"r={place}").list(["r"]).files] == ["r/big"]


def test_truncation_after_opening_is_named(disk, namespace):
    (file,) = namespace.list(["r"]).files
    with namespace.open(file.path, file.stamp) as opened:
        disk.truncate("big")
        with pytest.raises(InputError, match="r/big: was truncated"):
            opened.read(10)


def test_reads_go_around_a_datanode_that_is_not_yet_known_to_be_dead(hadoop, disk, namespace):
    (file,) = namespace.list(["r"]).files
    hadoop.stop(hadoop.holders(f"{disk.folder}/big")[0][0])
    # Each read has an even chance of being sent to it first.
    for _ in range(20):
        with namespace.open(file.path, file.stamp) as opened:
            assert opened.read(10) == CONTENT[:10]
    with namespace.open(file.path, file.stamp) as opened:
        assert opened.read() == CONTENT
