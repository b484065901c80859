"""The `mrjobs` command. Only the module of the command that was named is imported."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import click

from mrjobs.errors import MrjobsError, UsageError
from mrjobs.text import printable
from mrjobs.version import __version__

# Each command's module. The command there has the same name.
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


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            raise click.exceptions.NoSuchCommand(cmd_name, possibilities=_COMMANDS, ctx=ctx)
        module = import_module(f"mrjobs.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        with errors_as_exit_status():
            return super().invoke(ctx)


@contextmanager
def errors_as_exit_status() -> Iterator[None]:
    try:
        yield
    except MrjobsError as error:
        print(f"mrjobs: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="%(prog)s %(version)s", help="Print the version.")
def _mrjobs() -> None:
    """Map/reduce in plain Python over files that already sit on several machines.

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
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller closed it.
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    # Python's last search for garbage walks every library, and is a seventh of a short command.
    atexit.register(gc.freeze)
    _mrjobs.main(arguments, prog_name="mrjobs")
