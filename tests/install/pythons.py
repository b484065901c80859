"""Finding a Python of a given version. As a command: print its path, or exit with status 1."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def find_python(version: str) -> str | None:
    return next(filter(_runs, _candidates(version)), None)


def _candidates(version: str) -> Iterator[str]:
    name = f"python{version}"
    # The system's own comes first, because users other than this one can run it too.
    yield from filter(None, [shutil.which(name, path="/usr/bin"), shutil.which(name)])
    for managed in (".pyenv/versions/{}.*/bin", ".local/share/uv/python/cpython-{}.*/bin"):
        yield from map(str, Path.home().glob(f"{managed.format(version)}/{name}"))


def _runs(python: str) -> bool:
    """pyenv puts every version on the PATH, whether or not it will let it run."""
    return subprocess.run([python, "-V"], capture_output=True, check=False).returncode == 0


if __name__ == "__main__":
    found = find_python(sys.argv[1])
    print(found or f"no Python {sys.argv[1]} found")
    sys.exit(found is None)
