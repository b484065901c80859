"""`mrjobs up`: a whole server in one command."""

from typing import Annotated

from typer import Option

NODE = "This host's node"


def up(
    port: Annotated[
        int, Option(min=0, max=65535, help="The web server's port; 0 picks a free one.")
    ] = 8000,
    bind: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets other hosts join.")
    ] = "127.0.0.1",
    advertise: Annotated[
        str | None, Option(metavar="HOST", help="The name by which other hosts reach this one.")
    ] = None,
    name: Annotated[
        str | None,
        Option(metavar="HOST", help="Its name; by default the host's.", rich_help_panel=NODE),
    ] = None,
    slots: Annotated[
        int | None,
        Option(min=0, help="Tasks at once; by default one a core.", rich_help_panel=NODE),
    ] = None,
    root: Annotated[
        list[str] | None,
        Option(metavar="NAME=DIR", help="A folder to export to jobs.", rich_help_panel=NODE),
    ] = None,
    alias: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Another name HDFS knows it by.", rich_help_panel=NODE),
    ] = None,
    memory: Annotated[
        str | None, Option(metavar="SIZE", help="The most a task may use.", rich_help_panel=NODE)
    ] = None,
    scratch_max: Annotated[
        str | None,
        Option(metavar="SIZE", help="The most disk for running jobs.", rich_help_panel=NODE),
    ] = None,
    allow: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="A path that scripts may read.", rich_help_panel=NODE),
    ] = None,
    env: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A variable that scripts may see.", rich_help_panel=NODE),
    ] = None,
) -> None:
    """Start the broker, database, coordinator, web server, Flower and a node, in the foreground."""
    from mrjobs.cli.serving.server import run
    from mrjobs.cli.serving.stack import OwnNode

    single = {"--slots": slots, "--memory": memory, "--scratch-max": scratch_max}
    repeated = {"--alias": alias, "--allow": allow, "--env": env}
    options = [f"{flag}={value}" for flag, value in single.items() if value is not None]
    options += [f"{flag}={value}" for flag, values in repeated.items() for value in values or ()]
    run(bind, port, advertise, OwnNode.checked(name, root or [], options))
