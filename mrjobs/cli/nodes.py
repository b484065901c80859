"""`mrjobs nodes`: the cluster's hosts, and letting more in."""

from typing import Annotated

import typer

from mrjobs import wording
from mrjobs.cli.terminal import AsJson, Figure, moment, say, write_json, write_lines, write_table
from mrjobs.client import Client, Record

nodes = typer.Typer(rich_markup_mode=None)

NodeName = Annotated[str, typer.Argument(metavar="NAME", help="As `mrjobs nodes` lists it.")]


@nodes.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: AsJson = False) -> None:
    """List the cluster's hosts; or add, drain or forget one."""
    if context.invoked_subcommand:
        return
    found = Client().nodes()
    if as_json:
        write_json(found)
    elif found:
        header = ("NAME", "STATE", "BUSY", "LOAD", "DISK FREE", "ROOTS", "NOTE")
        write_table(header, map(_row, found), whole=("NAME",))
    else:
        say("no node has joined; `mrjobs nodes token` says how to add one")


def _row(node: Record) -> tuple[str, ...]:
    vitals = node["vitals"]
    figures = [
        f"{node['running']}/{node['slots']}",
        f"{vitals['load']:.1f}",
        wording.size(vitals["disk_free"]),
    ]
    note = node["note"]
    if node["state"] == "offline":
        figures, note = ["-"] * len(figures), note or f"last seen {moment(node['seen_at'])}"
    roots = ",".join(root["name"] + ":rw" * root["writable"] for root in node["roots"])
    return node["name"], node["state"], *map(Figure, figures), roots, note


@nodes.command()
def token(label: Annotated[str, typer.Option(metavar="TEXT", help="What it is for.")] = "") -> None:
    """Print a new join token."""
    client = Client()
    write_lines([client.join_token(label)])
    say(f"on the new host: mrjobs node --join {client.url} --token TOKEN --root NAME=DIR")


@nodes.command()
def tokens(as_json: AsJson = False) -> None:
    """List the join tokens, by their first characters."""
    found = Client().join_tokens()
    if as_json:
        write_json(found)
        return
    rows = (
        (each["prefix"], moment(each["created_at"]), moment(each["revoked_at"]), each["label"])
        for each in found
    )
    write_table(("PREFIX", "MADE", "REVOKED", "LABEL"), rows)


@nodes.command()
def revoke(
    token: Annotated[str, typer.Argument(metavar="TOKEN", help="A join token, or its prefix.")],
) -> None:
    """Refuse further joins with a token. Joined nodes stay."""
    Client().revoke_join_token(token)
    say("revoked; nodes that joined with it run on, but cannot join again")


@nodes.command()
def drain(name: NodeName) -> None:
    """Have a node finish its running tasks and exit."""
    Client().drain(name)
    say(f"{name} will finish its tasks and exit")


@nodes.command()
def forget(name: NodeName) -> None:
    """Remove a host, so that jobs no longer expect its files."""
    Client().forget(name)
    say(f"forgot {name}; jobs no longer expect its files")
