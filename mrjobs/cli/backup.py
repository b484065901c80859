"""`mrjobs backup` and `mrjobs restore`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from mrjobs.home import home_folder


def backup(
    file: Annotated[Path, typer.Argument(help="The archive to write, such as home.tar.gz.")],
) -> None:
    """Save the server's jobs, results, accounts and secrets. Safe while it runs."""
    from mrjobs.cli.serving import archive

    outside = bool(os.environ.get("DATABASE_URL"))
    count = archive.write(home_folder(), file, with_database=not outside)
    typer.echo(f"Saved {count} files to {file}. It holds secrets: keep it private.", err=True)
    if outside:
        typer.echo("The database at DATABASE_URL is not in it: save that with pg_dump.", err=True)


def restore(file: Annotated[Path, typer.Argument(help="What `mrjobs backup` wrote.")]) -> None:
    """Unpack a backup into MRJOBS_HOME, which must be empty."""
    from mrjobs.cli.serving import archive

    count = archive.extract(file, home_folder())
    typer.echo(f"Restored {count} files to {home_folder()}. `mrjobs up` starts it.", err=True)
