import subprocess
import sys

import pytest

from mrjobs.errors import UsageError
from mrjobs.protocol.files import RootInfo
from mrjobs.storage.namespace import Namespace
from mrjobs.storage.roots import HdfsUrl, parse_root, without_credentials


def test_a_folder_with_flags_and_the_nodes_name(tmp_path, monkeypatch):
    (tmp_path / "a:b=c").mkdir()
    monkeypatch.chdir(tmp_path)
    place = str(tmp_path / "a:b=c")
    assert parse_root("logs=a:b=c", "web1").info == RootInfo("logs", place)
    assert parse_root("logs/{node}=a:b=c/:rw:mirror", "web1").info == RootInfo(
        "logs/web1", place, writable=True, mirror=True
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("/tmp", "NAME=FOLDER"),
        ("logs=", "NAME=FOLDER"),
        ("=/tmp", "cannot name a root"),
        ("../x=/tmp", "cannot name a root"),
        ("a*=/tmp", "cannot name a root"),
        ("a/{host}=/tmp", "cannot name a root"),
        ("a=/tmp/no/such/folder", "not a folder"),
        ("a=/tmp:wr", "only :rw and :mirror"),
        ("a=/tmp:ro:rw", "both"),
        ("a=hdfs://nn:8020/data", "use webhdfs://"),
        ("a=webhdfs:///data", "HOST:PORT"),
        ("a=webhdfs://nn:99999/data", "HOST:PORT"),
        ("a=webhdfs://nn/data?token=SECRET", "only credentials"),
        ("a=webhdfs://me:SECRET@nn/data", "only credentials"),
        ("webhdfs://nn/data?delegation=SECRET", "NAME=URL"),
    ],
)
def test_a_wrong_root_is_refused(text, complaint):
    with pytest.raises(UsageError, match=complaint) as raised:
        parse_root(text, "node1")
    assert "SECRET" not in str(raised.value)


def test_hdfs_credentials_stay_out_of_what_is_shown(monkeypatch):
    monkeypatch.setenv("MRJOBS_HDFS_TOKEN", "SE+CR/ET=")
    root = parse_root("w=swebhdfs://etl@nn1,[::1]:50470/data/:rw", "node1")
    location = "swebhdfs://nn1:9871,[::1]:50470/data"
    assert root.info == RootInfo("w", location, writable=True, shared=True)
    assert "SE" not in repr(root) + repr(HdfsUrl.parse(root.url))
    monkeypatch.delenv("MRJOBS_HDFS_TOKEN")
    assert HdfsUrl.parse(root.url).credentials == {"delegation": "SE+CR/ET="}
    assert HdfsUrl.parse("webhdfs://etl@nn/data").credentials == {"user.name": "etl"}


def test_a_question_mark_is_a_wildcard_unless_it_begins_a_query():
    assert without_credentials("webhdfs://me@nn/a?.csv?delegation=T") == "webhdfs://nn/a?.csv"
    assert without_credentials("a@b?c=d") == "a@b?c=d"


def test_roots_of_one_node_may_not_overlap(tmp_path):
    with pytest.raises(UsageError, match="overlap"):
        Namespace([parse_root(f"{name}={tmp_path}", "web1") for name in ("logs", "logs/{node}")])


def test_local_roots_load_no_heavy_library():
    code = (
        "import sys; from mrjobs.storage.namespace import Namespace;"
        "Namespace.of_filesystem().list(['*.toml']);"
        "assert not {'httpx', 'polars', 'numpy', 'django'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
