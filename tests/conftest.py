"""Points every test at a throwaway home, before anything can read the user's own."""

import atexit
import os
import shutil
import tempfile

pytest_plugins = ["tests.support.fixtures", "tests.support.no_skips"]

for name in list(os.environ):
    ours = name.startswith("MRJOBS_") and not name.startswith("MRJOBS_TEST_")
    if ours or name in ("DATABASE_URL", "REDIS_URL", "CELERY_BROKER_URL"):
        del os.environ[name]

os.environ["MRJOBS_HOME"] = tempfile.mkdtemp(prefix="mrjobs-test-")
atexit.register(shutil.rmtree, os.environ["MRJOBS_HOME"], ignore_errors=True)

from mrjobs import site  # noqa: E402

try:
    site.setup()
except Exception as error:
    import warnings

    import django.conf

    warnings.warn(f"Django did not load: {error!r}", stacklevel=1)
    del os.environ["DJANGO_SETTINGS_MODULE"]
    django.conf.settings._wrapped = django.utils.functional.empty
else:
    # The default hasher takes a third of a second a password, on purpose.
    from django.conf import settings

    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
