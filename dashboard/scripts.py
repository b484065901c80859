"""Job scripts as text for the editor: a stored job's own, and the examples."""

import ast
import io
import tokenize
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import decode_source
from pathlib import Path

import mrjobs
from mrjobs import builtin
from mrjobs.jobs import store
from mrjobs.protocol.spec import JobSpec

STARTER = """\
from mrjobs import agg


def map_line(line, emit):
    for word in line.split():
        emit(word, 1)


reducer = agg.sum
"""


@dataclass(frozen=True)
class Example:
    name: str
    summary: str
    text: str


def text_of(spec: JobSpec) -> str:
    """Empty if the script is gone from the server's disk."""
    try:
        source = (
            store.read_upload(spec.script) if spec.script else builtin.source(spec.builtin or "")
        )
    except OSError:
        return ""
    try:
        return decode_source(source)
    except (SyntaxError, ValueError, LookupError):
        return source.decode(errors="replace")


def to_bytes(text: str) -> bytes:
    """In the encoding that the script declares, or Python would read other text than was typed."""
    text = text.replace("\r\n", "\n")
    source = text.encode(errors="backslashreplace")
    with suppress(SyntaxError, ValueError, LookupError):
        encoding, _ = tokenize.detect_encoding(io.BytesIO(source).readline)
        return source if encoding.startswith("utf-8") else text.encode(encoding)
    return source


@cache
def examples() -> list[Example]:
    package = Path(mrjobs.__file__).parent
    installed = package / "examples"
    folder = installed if installed.is_dir() else package.parent / "examples"
    found = (_example(path) for path in sorted(folder.glob("*.py")))
    return [example for example in found if example]


def _example(path: Path) -> Example | None:
    """None for a program that drives jobs, rather than being one."""
    text = path.read_text(encoding="utf-8")
    module = ast.parse(text)
    names = {node.name for node in module.body if isinstance(node, ast.FunctionDef)}
    for node in module.body:
        if isinstance(node, ast.Assign):
            names |= {target.id for target in node.targets if isinstance(target, ast.Name)}
    if not names & {"reducer", "steps"}:
        return None
    summary = (ast.get_docstring(module) or path.stem).partition("\n")[0]
    return Example(path.name, summary.rstrip("."), text)
