import pytest

from mrjobs.storage.hosts import HostMatcher, HostTable, canonical

TABLE = HostTable.parse(
    """
    127.0.0.1 localhost
    # 10.0.0.9 worker1
    10.0.0.5\tworker1.example.com   worker1 # rack 1
    fd00:0::7 worker7
    10.0.1.1 db.east.example.com db
    10.0.2.1 db.west.example.com db
    0.0.0.0 ads.example.com worker2
    """
)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hdfs://Worker1.Example.com.:9866/x", "worker1.example.com"),
        ("10.0.0.5:9866", "10.0.0.5"),
        ("[FD00:0::7]:9866", "fd00::7"),
        ("fd00::7", "fd00::7"),
        ("fd00:0:0:0:0:0:0:7:9866", "fd00::7"),
        ("fe80::1%eth0", "fe80::1"),
        ("::ffff:10.0.0.5", "10.0.0.5"),
    ],
)
def test_canonical(name, expected):
    assert canonical(name) == expected


@pytest.mark.parametrize(
    ("names", "node"),
    [
        (["10.0.0.5:9866"], "worker1"),
        (["worker1"], "worker1"),
        (["WORKER1.example.com"], "worker1"),
        (["unknown", "10.0.0.5:9866"], "worker1"),
        (["worker2.example.com"], "worker2"),
        (["[fd00::7]:9866"], "worker7"),
        (["dn-3.internal:9866"], "third"),
        (["dn-3"], "third"),
        (["10.0.1.1"], "db.east.example.com"),
        (["worker10"], None),
        (["worker"], None),
        (["10.0.0.9"], None),
        (["10.0.0.50"], None),
        (["ads.example.com"], None),
        (["worker1.elsewhere.org"], None),
        (["db.west.example.com", "10.0.2.1:9866"], None),
        (["db"], None),
    ],
)
def test_match(names, node):
    nodes = dict.fromkeys(["worker1", "worker2", "worker7", "db.east.example.com"], ())
    assert HostMatcher(nodes | {"third": ["DN-3.internal"]}, TABLE).match(names) == node


def test_a_short_name_alone_merges_no_hosts():
    two = HostMatcher({"a.east": [], "a.west": []}, HostTable())
    assert [two.match([name]) for name in ("a", "a.west", "a.north")] == [None, "a.west", None]
    one = HostMatcher({"a": []}, HostTable(), reported=[["a.east"], ["a.west"]])
    assert one.match(["a.east"]) is one.match(["a.west"]) is None
    apart = HostMatcher({"a": []}, HostTable.parse("10.0.0.1 a\n10.0.0.2 a.west"))
    assert apart.match(["a.west"]) is None


def test_a_shared_loopback_address_identifies_nobody():
    matcher = HostMatcher({"first": ["127.0.0.1"]}, HostTable())
    assert matcher.match(["127.0.0.1", "127.0.0.1:1"]) == "first"
    assert matcher.match(["127.0.0.2", "127.0.0.1:2"]) is None


def test_the_alias_file_is_read_from_the_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MRJOBS_HOME", str(tmp_path))
    (tmp_path / "hosts").write_text("10.9.9.9 dn9 worker9\n")
    assert HostMatcher({"worker9": []}, HostTable.load()).match(["dn9:9866"]) == "worker9"
