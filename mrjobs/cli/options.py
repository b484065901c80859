"""The options that `run`, `submit` and `plan` share, each declared once."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mrjobs.builtin import CATALOGUE
from mrjobs.errors import UsageError

Command = Callable[..., None]
Group = Callable[..., dict[str, Any]]

JobName = Annotated[
    str, Argument(metavar="JOB", help=f"A script's path, or one of: {', '.join(CATALOGUE)}.")
]
Patterns = Annotated[
    list[str] | None,
    Argument(
        metavar="DATASET...", help="Files, folders or globs. Quote a glob.", show_default=False
    ),
]


def _option(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


def job_options(
    arg: Annotated[list[str] | None, _option("KEY=TEXT", "An entry of job.args.")] = None,
    arg_json: Annotated[list[str] | None, _option("KEY=JSON", "The same, read as JSON.")] = None,
    input: Annotated[list[str] | None, _option("NAME=DATASET", "A named input, for joins.")] = None,
    file: Annotated[
        list[Path] | None, _option("LOCAL", "Ship a file with the job. A .py is importable.")
    ] = None,
    side: Annotated[
        list[str] | None, _option("NAME=PATH", "A dataset's file or folder, for job.side(NAME).")
    ] = None,
    read: Annotated[
        list[str] | None,
        _option(
            "KEY=VALUE",
            "How to read: format, separator, header, encoding, errors, decimal, na, comment, "
            "skip_rows or date_format.",
        ),
    ] = None,
    modified_since: Annotated[
        str | None, _option("WHEN", "Only files changed since a date, a time or an age like 36h.")
    ] = None,
    split_size: Annotated[str | None, _option("BYTES", "Input for each map task, as 64MB.")] = None,
    partition_max: Annotated[
        int | None, _option("N", "The most files in one call of `mapper`.  [default: 50]")
    ] = None,
    reducers: Annotated[
        int | None, _option("N", "Reduce tasks.  [default: by the size of the map output]")
    ] = None,
    max_bad_records: Annotated[
        int | None,
        _option("N", "Set aside up to N records that raise or do not parse.  [default: 0]"),
    ] = None,
    timeout: Annotated[
        float | None, _option("SECONDS", "The longest one task may run.  [default: 3600]")
    ] = None,
    memory: Annotated[str | None, _option("BYTES", "The most one task may hold, as 2GB.")] = None,
    output: Annotated[
        str | None, _option("FOLDER", "Write the result as parts in a new folder of a :rw root.")
    ] = None,
    output_format: Annotated[
        str | None, _option("FORMAT", "For --output: parquet, csv or jsonl.  [default: parquet]")
    ] = None,
) -> dict[str, Any]:
    inputs: dict[str, list[str]] = {}
    for name, pattern in _pairs(input, "--input", "NAME=DATASET"):
        inputs.setdefault(name, []).append(pattern)
    typed = [(key, _json(key, text)) for key, text in _pairs(arg_json, "--arg-json", "KEY=JSON")]
    if output_format and not output:
        raise UsageError("--output-format goes with --output; -o takes its format from the suffix")
    return {
        "args": _once([*_pairs(arg, "--arg", "KEY=TEXT"), *typed], "--arg"),
        "inputs": inputs,
        "files": file or (),
        "sides": _once(_pairs(side, "--side", "NAME=PATH"), "--side"),
        "read": _once(_pairs(read, "--read", "KEY=VALUE"), "--read"),
        "modified_since": modified_since,
        "split_size": split_size,
        "partition_max": partition_max,
        "reducers": reducers,
        "max_bad_records": max_bad_records,
        "timeout": timeout,
        "memory": memory,
        "output": output,
        "output_format": output_format,
    }


def cluster_options(
    name: Annotated[str | None, _option("TEXT", "What to call the job.", "--name")] = None,
    priority: Annotated[int | None, _option("N", "Higher runs first.  [default: 0]")] = None,
    nodes: Annotated[
        list[str] | None, _option("A,B", "Where tasks may run; it does not change what is read.")
    ] = None,
    locality: Annotated[
        str | None,
        _option("MODE", "`strict` runs map tasks only where their files are.  [default: prefer]"),
    ] = None,
    max_attempts: Annotated[
        int | None, _option("N", "Tries for a task whose runner or node is lost.  [default: 3]")
    ] = None,
    wait_for_nodes: Annotated[
        float | None, _option("SECONDS", "How long to wait for an offline node.  [default: 60]")
    ] = None,
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Go on without files that are out of reach.")
    ] = False,
    no_reuse: Annotated[
        bool, Option("--no-reuse", help="Read everything again, even if map output was kept.")
    ] = False,
) -> dict[str, Any]:
    return {
        "name": name,
        "priority": priority,
        "nodes": ",".join(nodes or ()),
        "locality": locality,
        "max_attempts": max_attempts,
        "wait_for_nodes": wait_for_nodes,
        "allow_missing": allow_missing,
        "reuse": not no_reuse,
    }


def taking(*groups: Group) -> Callable[[Command], Command]:
    """Give a command these groups' options. It receives what they return, as `**options`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**given: Any) -> None:
            for group in groups:
                given |= group(**{each.name: given.pop(each.name) for each in _parameters(group)})
            command(**given)

        every = [each for function in (command, *groups) for each in _parameters(function)]
        with_options.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
        with_options.__annotations__ = {each.name: each.annotation for each in every}
        return with_options

    return decorate


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    every = inspect.signature(function).parameters.values()
    return [each for each in every if each.kind is not each.VAR_KEYWORD]


def _pairs(texts: list[str] | None, option: str, form: str) -> list[tuple[str, str]]:
    pairs = []
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise UsageError(f"{option} takes {form}, not {text!r}")
        pairs.append((key, value))
    return pairs


def _once(pairs: list[tuple[str, Any]], option: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise UsageError(f"{option} {key} is given twice")
        found[key] = value
    return found


def _json(key: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--arg-json {key} is not JSON ({error}); for text, use --arg") from None
