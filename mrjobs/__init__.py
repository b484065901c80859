"""Map/reduce in plain Python over files that already sit on several machines.

Names load on first use, so that a script or a client pays only for what it touches.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mrjobs.errors import JobFailed, MrjobsError, UsageError
from mrjobs.version import __version__

if TYPE_CHECKING:
    from mrjobs.client import Client
    from mrjobs.engine import agg
    from mrjobs.engine.context import job
    from mrjobs.engine.result import Result
    from mrjobs.engine.steps import Step
    from mrjobs.local import run
    from mrjobs.matrix.read import read_matrix

__all__ = [
    "Client",
    "JobFailed",
    "MrjobsError",
    "Result",
    "Step",
    "UsageError",
    "__version__",
    "agg",
    "job",
    "read_matrix",
    "run",
]

_HOMES = {
    "Client": "mrjobs.client",
    "Result": "mrjobs.engine.result",
    "Step": "mrjobs.engine.steps",
    "job": "mrjobs.engine.context",
    "read_matrix": "mrjobs.matrix.read",
    "run": "mrjobs.local",
}


def __getattr__(name: str) -> Any:
    if name == "agg":
        return import_module("mrjobs.engine.agg")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'mrjobs' has no attribute {name!r}")
