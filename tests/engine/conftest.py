import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from mrjobs.engine import budget
from mrjobs.engine.result import Result
from tests.engine.harness import Job

TINY = budget.Budget(
    buffer_rows=7, buffer=200, combine=400, spill=600, sort=900, window=250, one_key=300, chunk=200
)


@pytest.fixture
def make(tmp_path: Path) -> Callable[..., Job]:
    return partial(Job, tmp_path)


@pytest.fixture(params=["in memory", "spilling"])
def either_budget(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    if request.param == "spilling":
        monkeypatch.setattr(budget, "DEFAULT", TINY)


@pytest.fixture
def spilling(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(budget, "DEFAULT", TINY)


@pytest.fixture
def given(monkeypatch: pytest.MonkeyPatch) -> SimpleNamespace:
    """Objects that a test hands to its script, which gets them with `import given`."""
    shared = SimpleNamespace()
    monkeypatch.setitem(sys.modules, "given", shared)  # type: ignore[misc]
    return shared


@pytest.fixture
def emitting(make: Callable[..., Job], given: SimpleNamespace) -> Callable[..., Result]:
    """Runs a job that emits these pairs, spread in order over some map tasks."""

    def run(
        pairs: Any, reducer: str = "None", tasks: int = 1, more: str = "", **options: Any
    ) -> Result:
        given.pairs = pairs = list(pairs)
        cuts = [len(pairs) * n // tasks for n in range(tasks + 1)]
        files = {f"{n:03}.txt": f"{cuts[n]} {cuts[n + 1]}\n" for n in range(tasks)}
        script = f"""
            import given
            def map_line(line, emit):
                for key, value in given.pairs[slice(*map(int, line.split()))]:
                    emit(key, value)
            reducer = {reducer}
            {more}
        """
        return make(script, files).run(packs=tasks, **options)

    return run
