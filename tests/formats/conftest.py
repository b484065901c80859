import pytest

from mrjobs.formats import sizes


@pytest.fixture(params=["python", "polars"])
def either_parser(request, monkeypatch):
    """Small input goes to Python's parsers. Run the test again with it sent to Polars."""
    if request.param == "polars":
        monkeypatch.setattr(sizes, "SMALL_BYTES", 0)
