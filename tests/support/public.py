"""Public test files, which are kept outside the repository."""

import os
from pathlib import Path

import pytest


def public_file(name: str) -> Path:
    folder = os.environ.get("MRJOBS_TEST_DATA")
    if not folder:
        pytest.skip("MRJOBS_TEST_DATA does not name the folder of public test files")
    return Path(folder).absolute() / name
