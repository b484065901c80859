"""`mrjobs backup` and `mrjobs restore`."""

import os
from pathlib import Path

import click

from mrjobs.home import home_folder


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
def backup(file: Path) -> None:
    """Save the server's state in a .tar.gz file.

    That is its jobs, results, accounts and secrets. The server may keep running.
    """
    from mrjobs.cli.serving import archive

    outside = bool(os.environ.get("DATABASE_URL"))
    count = archive.write(home_folder(), file, with_database=not outside)
    click.echo(f"Saved {count} files to {file}. It holds secrets: keep it private.", err=True)
    if outside:
        click.echo("The database at DATABASE_URL is not in it: save that with pg_dump.", err=True)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Unpack a backup into MRJOBS_HOME, which must be empty."""
    from mrjobs.cli.serving import archive

    count = archive.extract(file, home_folder())
    click.echo(f"Restored {count} files to {home_folder()}. `mrjobs up` starts it.", err=True)
