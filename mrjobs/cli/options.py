"""The arguments and options that `run`, `submit` and `plan` share, each declared once.

They reach a command under the names that `mrjobs.run` and `Client.submit` take.
"""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, get_args

import click

from mrjobs.builtin import CATALOGUE
from mrjobs.errors import UsageError
from mrjobs.protocol.spec import ReadOptions, TableFormat

Pairs = list[tuple[str, str]]

JOB_HELP = f"JOB is a script's path, or a built-in: {', '.join(CATALOGUE)}."


def _one(name: str, kind: Any, metavar: str, help: str, default: object = None) -> click.Option:
    """The default is only told here. Left out, an option is None and takes the job's own."""
    told = help if default is None else f"{help}  [default: {default}]"
    return click.Option([name], type=kind, metavar=metavar, help=told)


def _pairs(name: str, field: str, metavar: str, help: str) -> click.Option:
    def split(context: click.Context, option: click.Parameter, texts: Iterable[str]) -> Pairs:
        parts = [text.partition("=") for text in texts]
        for part in parts:
            if not (part[0] and part[1]):
                raise UsageError(f"{name} takes {metavar}, not {''.join(part)!r}")
        return [(key, value) for key, _, value in parts]

    return click.Option([name, field], multiple=True, metavar=metavar, help=help, callback=split)


JOB: list[click.Parameter] = [
    click.Argument(["job"]),
    click.Argument(["datasets"], nargs=-1, metavar="DATASET..."),
    _pairs("--arg", "args", "KEY=TEXT", "An entry of job.args."),
    _pairs("--arg-json", "json_args", "KEY=JSON", "The same, read as JSON."),
    _pairs("--input", "inputs", "NAME=DATASET", "A named input, for joins."),
    click.Option(
        ["--file", "files"],
        type=Path,
        multiple=True,
        metavar="LOCAL",
        help="Ship a file with the job. A .py is importable.",
    ),
    _pairs("--side", "sides", "NAME=PATH", "A dataset's file or folder, for job.side(NAME)."),
    _pairs("--read", "read", "KEY=VALUE", f"Set {', '.join(ReadOptions.__struct_fields__)}."),
    _one(
        "--modified-since", str, "WHEN", "Only files changed since a date, a time or an age: 36h."
    ),
    _one("--split-size", str, "BYTES", "The input of one map task, such as 64MB."),
    _one("--partition-max", int, "N", "The most files in one call of `mapper`.", 50),
    _one("--reducers", int, "N", "Reduce tasks.", "by the size of the map output"),
    _one("--max-bad-records", int, "N", "Set aside up to N records that raise or do not parse.", 0),
    _one("--timeout", float, "SECONDS", "The longest that one task may run.", 3600),
    _one("--memory", str, "BYTES", "The most that one task may hold, such as 2GB."),
    _one("--output", str, "FOLDER", "Write the result as parts in a new folder."),
    _one(
        "--output-format",
        click.Choice(get_args(TableFormat)),
        "FORMAT",
        "For --output: parquet, csv or jsonl.",
        "parquet",
    ),
]

CLUSTER: list[click.Parameter] = [
    _one("--name", str, "TEXT", "What to call the job."),
    _one("--priority", int, "N", "Higher runs first.", 0),
    click.Option(
        ["--nodes"],
        multiple=True,
        metavar="A,B",
        help="Where tasks may run. It does not change which files are read.",
        callback=lambda context, option, lists: ",".join(lists),
    ),
    _one(
        "--locality",
        click.Choice(["prefer", "strict"]),
        "MODE",
        "`strict` maps files only where they are.",
        "prefer",
    ),
    _one("--max-attempts", int, "N", "Tries for a task whose runner or node is lost.", 3),
    _one("--wait-for-nodes", float, "SECONDS", "How long to wait for an offline node.", 60),
    click.Option(["--allow-missing"], is_flag=True, help="Go on without files out of reach."),
    click.Option(
        ["--no-reuse", "reuse"],
        is_flag=True,
        help="Read everything again, even where map output was kept.",
        callback=lambda context, option, given: not given,
    ),
]


def job_command(*groups: list[click.Parameter]) -> Callable[[Callable[..., None]], click.Command]:
    """Makes a command with these groups. It passes what they give it through `job_options`."""
    return click.command(params=[each for group in groups for each in group], epilog=JOB_HELP)


def job_options(given: dict[str, Any]) -> dict[str, Any]:
    options = dict(given)
    if options["output_format"] and not options["output"]:
        raise UsageError("--output-format goes with --output; -o takes its format from the suffix")
    inputs: dict[str, list[str]] = {}
    for name, pattern in options["inputs"]:
        inputs.setdefault(name, []).append(pattern)
    typed = [(key, _json(key, text)) for key, text in options.pop("json_args")]
    return options | {
        "inputs": inputs,
        "args": _once([*options["args"], *typed], "--arg"),
        "sides": _once(options["sides"], "--side"),
        "read": _once(options["read"], "--read"),
    }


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
