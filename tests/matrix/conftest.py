import pytest


@pytest.fixture
def save(tmp_path):
    """Writes a file under the test's folder, and returns its path."""

    def write(text, name="x.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write
