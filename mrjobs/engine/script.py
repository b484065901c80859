"""Loads a job's code. Each job has its own modules, which last from task to task."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from mrjobs.protocol.work import Program

_MAIN = "__job__"  # Not "__main__", so that a script may end with a block that submits itself.


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        # No .pyc: the folder may be read-only, and a cached one would trust a file's time.
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class Script:
    """One job's script and shipped helpers. They are importable only while it is `active`."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.name = program.script.name if program.script else f"{program.builtin}.py"
        self.args: dict[str, Any] = json.loads(program.args)
        self.files: set[str] = set()  # Every path that its code was compiled from.
        self._sources = {_MAIN: self.name} | {
            upload.name.removesuffix(".py"): upload.name
            for upload in program.files
            if upload.name.endswith(".py")
        }
        self._modules: dict[str, ModuleType] = {}
        self._folder = Path()

    @contextmanager
    def active(self, folder: Path) -> Iterator[None]:
        """As beside an ordinary script, a helper hides any installed module of the same name."""
        self._folder = folder
        hidden = self._withdraw()
        sys.modules.update(self._modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self._modules = self._withdraw()
            sys.modules.update(hidden)

    def namespace(self) -> dict[str, Any]:
        """The script's globals, running it if this is the job's first task here."""
        if _MAIN not in sys.modules:
            spec = self.find_spec(_MAIN, None)
            assert spec is not None and spec.loader is not None
            module = sys.modules[_MAIN] = module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[_MAIN]
                raise
        return vars(sys.modules[_MAIN])

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """The import system's hook."""
        if fullname not in self._sources:
            return None
        file = str(self._folder / self._sources[fullname])
        self.files.add(file)
        return spec_from_file_location(fullname, file, loader=_Loader(fullname, file))

    def release(self) -> None:
        # Functions and their globals form a cycle, which might hold a large model for a long time.
        for module in self._modules.values():
            if isinstance(getattr(module, "__loader__", None), _Loader):
                vars(module).clear()

    def _withdraw(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self._sources if name in sys.modules}


_scripts: dict[str, Script] = {}


def script_of(program: Program) -> Script:
    script = _scripts.get(program.job)
    if script is None or _identity(script.program) != _identity(program):
        script = _scripts[program.job] = Script(program)
    return script


def forget_job(job: str) -> None:
    """Drop a job's modules, and whatever their globals hold."""
    if script := _scripts.pop(job, None):
        script.release()


def _identity(program: Program) -> object:
    # A replay runs another script under the same job id.
    return program.script, program.builtin, program.files, program.args
