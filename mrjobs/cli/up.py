"""`mrjobs up`: a whole server in one command."""

import click


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    metavar="PORT",
    help="The web server's port. Default: 8000; 0 picks a free one.",
)
@click.option(
    "--bind",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where to listen. Default: 127.0.0.1; 0.0.0.0 lets other hosts join.",
)
@click.option("--advertise", metavar="HOST", help="The name by which other hosts reach this one.")
@click.option("--name", metavar="HOST", help="The node's name. Default: the host's.")
@click.option(
    "--slots",
    type=click.IntRange(min=0),
    metavar="N",
    help="Tasks at once. Default: one a core; 0 holds files and runs nothing.",
)
@click.option(
    "--root",
    multiple=True,
    metavar="NAME=DIR",
    help="Export a folder or HDFS URL; add :rw or :mirror.",
)
@click.option("--alias", multiple=True, metavar="NAME", help="HDFS's name for this host.")
@click.option("--memory", metavar="SIZE", help="The most memory for one task.")
@click.option("--scratch-max", metavar="SIZE", help="The most disk for tasks' data.")
@click.option("--cache-max", metavar="SIZE", help="Disk for side inputs.")
@click.option("--reuse-max", metavar="SIZE", help="Disk for kept map output.")
@click.option("--min-free", metavar="SIZE", help="Pause below this much free disk.")
@click.option("--allow", multiple=True, metavar="PATH", help="Let scripts read this.")
@click.option("--env", multiple=True, metavar="NAME", help="Pass this variable on to scripts.")
def up(
    port: int,
    bind: str,
    advertise: str | None,
    name: str | None,
    root: tuple[str, ...],
    **for_the_node: tuple[str, ...] | str | int | None,
) -> None:
    """Start the server and a node, in the foreground.

    The server is a broker, a database, the coordinator, beat, the web server and Flower.
    """
    from mrjobs.cli.serving.server import run
    from mrjobs.cli.serving.stack import OwnNode

    options = [
        f"--{option.replace('_', '-')}={value}"
        for option, given in for_the_node.items()
        for value in (given if isinstance(given, tuple) else [given])
        if value is not None
    ]
    run(bind, port, advertise, OwnNode.checked(name, root, options))
