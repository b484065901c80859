"""The built-in jobs. Each is an ordinary script in this folder, which only runners load."""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, NamedTuple

from mrjobs.errors import UsageError
from mrjobs.protocol.options import with_sides
from mrjobs.protocol.spec import JobSpec


class Argument(NamedTuple):
    name: str
    help: str
    required: bool = False
    choices: tuple[str, ...] = ()
    default: str | None = None
    is_side: bool = False  # Its value is a dataset path, listed as the side input of this name.


class Builtin(NamedTuple):
    name: str
    summary: str
    arguments: tuple[Argument, ...] = ()
    needs_output: bool = False
    sides: tuple[str, ...] = ()  # The side inputs that it needs.
    reads_sidecar: bool = False  # The dataset's `FILE.mtd`, if it has one, becomes the side `mtd`.


def _switch(name: str, help: str) -> Argument:
    return Argument(name, help, choices=("false", "true"), default="false")


_WEIGHTS = (
    Argument("weight", "Column of weights"),
    Argument("weight_matrix", "Dataset path of a blocked matrix of weights", is_side=True),
    Argument("weight_kind", "What fractional weights mean", choices=("frequency", "reliability")),
)
_BY = Argument("by", "Column to group by")
_PARTITION = Argument(
    "partition",
    "How blocks are grouped into files",
    choices=("rows", "columns", "none"),
    default="rows",
)
_BUILTINS = (
    Builtin(
        "wordcount",
        "Count each word, as str.split() finds them",
        (_switch("lower", "Count words in lower case"),),
    ),
    Builtin(
        "grep",
        "Find the lines that match a pattern",
        (
            Argument("pattern", "A Python regular expression", required=True),
            _switch("fixed", "Take the pattern as plain text"),
            _switch("ignore_case", "Match either case"),
            _switch("invert", "Find the lines that do not match"),
            _switch("count", "Only count such lines in each file"),
        ),
    ),
    Builtin(
        "moments",
        "Count, mean, variance, skewness and kurtosis of columns",
        (
            Argument(
                "column",
                "Column name, or a JSON list of them; in a blocked matrix also a position from 0",
                required=True,
            ),
            _BY,
            Argument("order", "Report only this central moment", choices=("2", "3", "4")),
            *_WEIGHTS,
        ),
    ),
    Builtin(
        "covariance",
        "Covariance and correlation of two columns",
        (
            Argument("x", "First column", required=True),
            Argument("y", "Second column", required=True),
            _BY,
            *_WEIGHTS,
        ),
    ),
    Builtin(
        "matrix",
        "Convert numeric CSV files to a blocked matrix",
        (
            _PARTITION,
            Argument("rows", "Declared number of rows"),
            Argument("cols", "Declared number of columns"),
            Argument(
                "fill", "Value of an empty cell: a number, nan, or none to refuse", default="nan"
            ),
        ),
        needs_output=True,
        reads_sidecar=True,
    ),
    Builtin(
        "matmul",
        "Multiply a blocked matrix by a side matrix",
        (_PARTITION,),
        needs_output=True,
        sides=("right",),
    ),
)

CATALOGUE: dict[str, Builtin] = {builtin.name: builtin for builtin in _BUILTINS}


def prepare(spec: JobSpec) -> JobSpec:
    """Check a built-in's job against the catalogue, and add the sides that its arguments name."""
    if spec.builtin is None:
        return spec
    job, args = _find(spec.builtin), json.loads(spec.args)
    check_arguments(job.name, args)
    if job.needs_output and spec.output is None:
        raise UsageError(f"{job.name} writes its result to a folder; add --output FOLDER", "output")
    for side in job.sides:
        if side not in spec.sides:
            raise UsageError(f"{job.name} needs a side input; add --side {side}=PATH", "sides")
    names = (argument.name for argument in job.arguments if argument.is_side)
    return with_sides(spec, {name: args[name] for name in names if args.get(name) is not None})


def reads_sidecar(spec: JobSpec) -> bool:
    job = CATALOGUE.get(spec.builtin or "")
    return job is not None and job.reads_sidecar


def check_arguments(name: str, args: Mapping[str, Any]) -> None:
    """Refuse an unknown argument, a missing one, or one outside its choices."""
    arguments = {argument.name: argument for argument in _find(name).arguments}
    for given in args:
        if given not in arguments:
            known = ", ".join(arguments)
            raise UsageError(f"{name} has no argument {given!r}; it takes {known}", "args")
    for argument in arguments.values():
        value = args.get(argument.name)
        if value is None and argument.required:
            raise UsageError(f"{name} needs --arg {argument.name}=... ({argument.help})", "args")
        # JSON's true and 3 count as the text "true" and "3".
        text = str(value).lower() if "true" in argument.choices else str(value)
        if value is not None and argument.choices and text not in argument.choices:
            choices = ", ".join(argument.choices)
            raise UsageError(f"{name}: {argument.name} is one of {choices}, not {value!r}", "args")


def source(name: str) -> bytes:
    """The built-in's script."""
    return files(__name__).joinpath(f"{_find(name).name}.py").read_bytes()


def _find(name: str) -> Builtin:
    if name not in CATALOGUE:
        raise UsageError(f"no built-in job {name!r}; there are {', '.join(CATALOGUE)}", "builtin")
    return CATALOGUE[name]
