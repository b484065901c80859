import pytest

from mrjobs.storage.namespace import Namespace
from mrjobs.storage.roots import parse_root


@pytest.fixture
def folder(tmp_path):
    """The folder of the root `r`."""
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def namespace(folder):
    return Namespace([parse_root(f"r={folder}:rw", "node1")])


@pytest.fixture
def write(folder):
    def write(*paths, content=b"x"):
        for path in paths:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)

    return write


@pytest.fixture
def paths(namespace):
    return lambda *patterns: [file.path for file in namespace.list(patterns).files]
