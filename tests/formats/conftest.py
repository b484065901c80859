import os
from pathlib import Path

import pytest

from mrjobs.formats import sizes


@pytest.fixture(params=["python", "polars"])
def either_parser(request, monkeypatch):
    """Small input goes to Python's parsers. Run the test again with it sent to Polars."""
    if request.param == "polars":
        monkeypatch.setattr(sizes, "SMALL_BYTES", 0)


@pytest.fixture
def public_files():
    folder = os.environ.get("MRJOBS_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MRJOBS_TEST_DATA does not name the folder of public test files")
    return Path(folder)
