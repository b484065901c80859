"""The usual limit on open files, 256 or 1,024, is too low for many sources or connections."""

import contextlib
import resource

OPEN_FILES = (65536, 10240)  # The second is the most that macOS grants.


def allow_many_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in OPEN_FILES:
        with contextlib.suppress(ValueError, OSError):
            most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            if 0 <= soft < most:
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
            return
