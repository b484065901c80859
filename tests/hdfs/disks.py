"""The same edits to files, on a local disk and in HDFS, for the contract suite."""

import os
import shutil
import time
from pathlib import Path

from tests.hdfs.hadoop import Hadoop


class LocalDisk:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.place = str(folder)
        folder.mkdir()

    def ordinary(self, pattern: str) -> str:
        return f"{self._folder}/{pattern}"

    def make_folder(self, path: str) -> None:
        (self._folder / path).mkdir(parents=True, exist_ok=True)

    def write(self, path: str, content: bytes = b"x") -> None:
        file = self._folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        file.write_bytes(content)

    def append(self, path: str, content: bytes) -> None:
        with (self._folder / path).open("ab") as file:
            file.write(content)

    def truncate(self, path: str) -> None:
        os.truncate(self._folder / path, 0)

    def rename(self, path: str, to: str) -> None:
        (self._folder / path).rename(self._folder / to)

    def delete(self, path: str) -> None:
        target = self._folder / path
        shutil.rmtree(target) if target.is_dir() else target.unlink()

    def names(self, path: str = "") -> list[str]:
        return sorted(child.name for child in (self._folder / path).iterdir())


class HdfsDisk:
    def __init__(self, hadoop: Hadoop) -> None:
        self._hadoop = hadoop
        self.folder = f"/tests/{time.time_ns()}"
        self.place = hadoop.url(self.folder)
        self.make_folder("")

    def _request(self, method: str, op: str, path: str, *content: bytes, **options: str | int):
        return self._hadoop.request(method, op, f"{self.folder}/{path}", *content, **options)

    def ordinary(self, pattern: str) -> str:
        return self._hadoop.url(f"{self.folder}/{pattern}")

    def make_folder(self, path: str) -> None:
        self._request("PUT", "MKDIRS", path)

    def write(self, path: str, content: bytes = b"x") -> None:
        self._hadoop.write(f"{self.folder}/{path}", content)

    def append(self, path: str, content: bytes) -> None:
        self._request("POST", "APPEND", path, content)

    def truncate(self, path: str) -> None:
        self._request("POST", "TRUNCATE", path, newlength=0)

    def rename(self, path: str, to: str) -> None:
        assert self._request("PUT", "RENAME", path, destination=f"{self.folder}/{to}").json()[
            "boolean"
        ]

    def delete(self, path: str) -> None:
        self._request("DELETE", "DELETE", path, recursive="true")

    def names(self, path: str = "") -> list[str]:
        found = self._request("GET", "LISTSTATUS", path).json()["FileStatuses"]["FileStatus"]
        return sorted(status["pathSuffix"] for status in found)
