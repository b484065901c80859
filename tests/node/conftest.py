import contextlib
import itertools

import pytest

from tests.node.rig import Host, StandInServer


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with StandInServer(tmp_path_factory.mktemp("results")) as running:
        yield running


@pytest.fixture(scope="package")
def hosts(tmp_path_factory, server, gates):
    """Two that know each other, shared between tests."""
    with (
        Host("a", tmp_path_factory.mktemp("a"), server, allowed_paths=(gates,)) as first,
        Host("b", tmp_path_factory.mktemp("b"), server) as second,
    ):
        first.addresses = second.addresses = first.addresses | second.addresses
        yield first, second


@pytest.fixture
def a(hosts):
    return hosts[0]


@pytest.fixture
def b(hosts):
    return hosts[1]


@pytest.fixture
def new_host(tmp_path, server):
    numbers = itertools.count()
    with contextlib.ExitStack() as started:

        def start(name="c", folder=None, **options):
            folder = folder or tmp_path / f"host{next(numbers)}"
            return started.enter_context(Host(name, folder, server, **options))

        yield start
