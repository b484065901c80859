"""The folder that holds one installation's state, and safe ways to write in it."""

import fcntl
import os
import secrets
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import platformdirs


def home_folder() -> Path:
    """`MRJOBS_HOME`, or the platform's user data folder. It may not exist yet."""
    chosen = os.environ.get("MRJOBS_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("mrjobs")


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_whole(path: Path, chunks: Iterable[bytes], *, durable: bool = False) -> None:
    """Write a 0600 file that appears complete or not at all; if `durable`, even after a crash."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".writing-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(chunks)
            if durable:
                file.flush()
                os.fsync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    if durable:
        flush_to_disk(path.parent)


def flush_to_disk(path: Path) -> None:
    """Make a file's bytes, or the names in a folder, outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def secret(name: str) -> str:
    """The home's secret of this name, made on first use."""
    folder = private_folder(private_folder(home_folder()) / "secrets")
    path = folder / name
    if not path.exists():
        # Processes that start together must all end up with the same one.
        with (folder / ".lock").open("w") as guard:
            fcntl.flock(guard, fcntl.LOCK_EX)
            if not path.exists():
                write_whole(path, [secrets.token_hex(32).encode()], durable=True)
    return path.read_text().strip()


def try_lock(name: str) -> IO[str] | None:
    """Take the home's lock of this name, held until the file is closed or the process dies."""
    file = (private_folder(home_folder()) / f"{name}.lock").open("w")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
