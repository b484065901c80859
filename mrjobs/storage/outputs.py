"""Output folders: files wait in a hidden folder beside the output, and one rename shows them.

    .mrjobs-JOB/ATTEMPT/NAME      as each attempt left it
    .mrjobs-JOB/ready-HASH/NAME   what one publisher has gathered, with the manifest

Nodes that share a disk publish at once. The first rename makes the folder and the others move
their files into it; until they have, its manifest promises more than is there, so no job reads it.
"""

import hashlib
import io
import secrets
from collections.abc import Mapping
from pathlib import Path

import msgspec

from mrjobs.errors import InputError
from mrjobs.limits import MB
from mrjobs.protocol.files import OUTPUT_MANIFEST, OutputManifest
from mrjobs.storage.local import open_regular
from mrjobs.storage.names import is_plain, join
from mrjobs.storage.store import FILE, FOLDER, Detail, Store

_MANIFEST_BYTES = 256 * MB
_VERSION = OutputManifest(job="", files=()).version


def read_manifest(store: Store, address: str, path: str) -> OutputManifest | None:
    """The manifest of the folder `path`, or None if that file is some other program's."""
    content = store.read(address, _MANIFEST_BYTES)
    try:
        found = msgspec.json.decode(content)
        if not isinstance(found, dict) or not {"version", "job", "files"} <= found.keys():
            return None
        if found["version"] != _VERSION:
            raise InputError(
                f"has version {found['version']!r}, and this mrjobs reads version {_VERSION}",
                path=join(path, OUTPUT_MANIFEST),
            )
        return msgspec.convert(found, OutputManifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"is damaged: {error}", path=join(path, OUTPUT_MANIFEST)) from None


class Output:
    """One job's output folder, `name` in the folder at `parent`, known to users as `path`."""

    def __init__(self, store: Store, parent: str, name: str, path: str, job: str) -> None:
        self._store = store
        self._parent = parent
        self._name = name
        self._path = path
        self._folder = join(parent, name)
        self._staging = join(parent, f".mrjobs-{self._plain(job)}")

    def _plain(self, name: str) -> str:
        if not is_plain(name) or name == OUTPUT_MANIFEST:
            raise InputError(f"{name!r} cannot be a name in an output folder", path=self._path)
        return name

    def _staged(self, attempt: str, name: str) -> str:
        return f"{self._staging}/{self._plain(attempt)}/{self._plain(name)}"

    def stage(self, attempt: str, name: str, source: Path) -> None:
        with open_regular(str(source)) as file:
            self._store.write(self._staged(attempt, name), file)

    def publish(self, manifest: OutputManifest, attempts: Mapping[str, str]) -> None:
        # Named for its contents, so that a repeat finds what an interrupted try had gathered.
        label = hashlib.sha256(msgspec.json.encode(sorted(attempts.items()))).hexdigest()[:16]
        ready = f"{self._staging}/ready-{label}"
        if not self._exists():
            self._gather(ready, manifest, attempts)
            # A folder must not appear without the files it is known to lack.
            if not (missing := self._missing(ready, manifest, attempts)):
                self._store.sync(ready)
                self._store.move(ready, self._folder)
            elif not self._exists():
                raise self._lost(missing[0])
        self._check_is_ours(manifest)
        for name in self._missing(self._folder, manifest, attempts):
            for source in (self._staged(attempts[name], name), f"{ready}/{name}"):
                self._store.move(source, f"{self._folder}/{name}")
        if missing := self._missing(self._folder, manifest, attempts):
            raise self._lost(missing[0])
        self._store.sync(self._folder)
        self._store.sync(self._parent)
        self._store.remove(ready, recursive=True)
        for attempt in set(attempts.values()):
            self._store.remove(f"{self._staging}/{self._plain(attempt)}", recursive=False)
        self._store.remove(self._staging, recursive=False)

    def discard(self) -> None:
        self._store.remove(self._staging, recursive=True)

    def _exists(self) -> bool:
        return self._store.probe(self._parent, self._name) is not None

    def _gather(self, ready: str, manifest: OutputManifest, attempts: Mapping[str, str]) -> None:
        self._store.make_folder(ready)
        for name, attempt in attempts.items():
            self._store.move(self._staged(attempt, name), f"{ready}/{name}")
        # Written elsewhere first: a twin of this call may rename `ready` at any moment.
        draft = f"{self._staging}/draft-{secrets.token_hex(8)}"
        text = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
        self._store.write(f"{draft}/{OUTPUT_MANIFEST}", io.BytesIO(text))
        self._store.move(f"{draft}/{OUTPUT_MANIFEST}", f"{ready}/{OUTPUT_MANIFEST}")
        self._store.remove(draft, recursive=True)

    def _missing(
        self, folder: str, manifest: OutputManifest, attempts: Mapping[str, str]
    ) -> list[str]:
        """Which of this publisher's files are not in the folder, at their full size."""
        try:
            items = [i for i in self._store.scan(folder) if i.kind == FILE and not i.target]
        except FileNotFoundError:
            items = []
        facts = self._store.describe([(join(folder, i.name), i) for i in items], Detail.SIZE)
        sizes = {i.name: fact.stamp.size for i, fact in zip(items, facts, strict=True) if fact}
        return [
            f.name for f in manifest.files if f.name in attempts and sizes.get(f.name) != f.size
        ]

    def _check_is_ours(self, manifest: OutputManifest) -> None:
        item = self._store.probe(self._parent, self._name)
        if not (
            item is not None
            and (item.kind, item.target) == (FOLDER, "")
            and self._store.probe(self._folder, OUTPUT_MANIFEST)
            and read_manifest(self._store, join(self._folder, OUTPUT_MANIFEST), self._path)
            == manifest
        ):
            raise InputError("already exists, and output is never overwritten", path=self._path)

    def _lost(self, name: str) -> InputError:
        return InputError(
            "was lost or damaged before it was published", path=f"{self._path}/{name}"
        )
