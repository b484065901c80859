"""Points every test at a throwaway home, before anything can read the user's own."""

import atexit
import os
import shutil
import tempfile

import pytest
from django.conf import settings

from mrjobs import site

pytest.register_assert_rewrite("tests.support", "tests.cluster.held")
pytest_plugins = ["tests.support.fixtures", "tests.support.no_skips"]

for name in list(os.environ):
    ours = name.startswith("MRJOBS_") and not name.startswith("MRJOBS_TEST_")
    if ours or name in ("DATABASE_URL", "REDIS_URL", "CELERY_BROKER_URL"):
        del os.environ[name]

# The tests start hundreds of processes, and each would compile the whole project again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

os.environ["MRJOBS_HOME"] = tempfile.mkdtemp(prefix="mrjobs-test-")
atexit.register(shutil.rmtree, os.environ["MRJOBS_HOME"], ignore_errors=True)

site.setup()
# The default hasher takes a third of a second a password, on purpose.
settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
