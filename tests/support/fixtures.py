"""The fixtures that every test can use."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.cluster import Cluster
from tests.support.servers import embedded_broker
from tests.support.waiting import Gate

_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def gates(tmp_path_factory) -> Path:
    return tmp_path_factory.mktemp("gates")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, gates) -> Iterator[Cluster]:
    """Nodes "a" and "b", with two slots each. It is shared: break nothing in it."""
    with Cluster(tmp_path_factory.mktemp("cluster"), gates=gates) as shared:
        shared.add_node("b")
        yield shared


@pytest.fixture
def start_cluster(tmp_path_factory, gates) -> Iterator[Callable[..., Cluster]]:
    """Starts a cluster for this test alone, which takes some seconds."""
    with ExitStack() as started:

        def start(**options) -> Cluster:
            private = Cluster(tmp_path_factory.mktemp("cluster"), gates=gates, **options)
            started.callback(lambda: print(private.logs()))  # Shown if the test fails.
            return started.enter_context(private)

        yield start


@pytest.fixture
def folder() -> str:
    """A dataset folder that no other test uses."""
    return f"data/t{next(_numbers)}"


@pytest.fixture
def gate(gates) -> Iterator[Gate]:
    closed = Gate(gates / f"gate-{next(_numbers)}")
    yield closed
    closed.open()


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory) -> Iterator[str]:
    """A broker with nothing attached to it."""
    with embedded_broker(tmp_path_factory.mktemp("broker")) as broker:
        yield broker.url
