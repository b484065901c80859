import pytest

from tests.scheduling.rig import Rig


@pytest.fixture
def rig():
    return Rig()
