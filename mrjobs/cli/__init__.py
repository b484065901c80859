"""The `mrjobs` command. Only the module of the command that was named is imported."""

import signal
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, NoReturn

from mrjobs.errors import MrjobsError, UsageError
from mrjobs.text import printable
from mrjobs.version import __version__

if TYPE_CHECKING:
    import typer

# Each command's module. The function there has the command's name.
_COMMANDS = {
    "run": "run",
    "up": "up",
    "node": "node",
    "submit": "submit",
    "plan": "submit",
    "jobs": "jobs",
    "status": "jobs",
    "logs": "jobs",
    "result": "jobs",
    "bad-records": "jobs",
    "cancel": "jobs",
    "retry": "jobs",
    "replay": "replay",
    "delete": "jobs",
    "ls": "ls",
    "nodes": "nodes",
    "backup": "backup",
    "restore": "backup",
    "service": "service",
}

_HELP = """Map/reduce in plain Python over files that already sit on several machines.

\b
On this machine, with no server:
  mrjobs run wordcount 'texts/*.txt'
On a cluster:
  mrjobs up --root texts=./texts
  mrjobs submit wordcount 'texts/*.txt'

Commands find the server through MRJOBS_HOME, or through MRJOBS_URL and MRJOBS_TOKEN.
"""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Exits with 0, with 1 for a failed job or other trouble, or with 2 for a wrong call."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    named = words[:1] if words and words[0] in _COMMANDS else _COMMANDS
    try:
        _application(named)(words, prog_name="mrjobs")
    except MrjobsError as error:
        print(f"mrjobs: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    sys.exit(0)


def _application(names: Iterable[str]) -> "typer.Typer":
    import typer

    def show_version(wanted: bool) -> None:
        if wanted:
            print(f"mrjobs {__version__}")
            raise typer.Exit

    def start(
        version: Annotated[
            bool, typer.Option("--version", callback=show_version, help="Print the version.")
        ] = False,
    ) -> None:
        pass

    application = typer.Typer(
        callback=start,
        help=_HELP,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in names:
        command = getattr(import_module(f"mrjobs.cli.{_COMMANDS[name]}"), name.replace("-", "_"))
        if isinstance(command, typer.Typer):
            application.add_typer(command, name=name)
        else:
            application.command(name)(command)
    return application
