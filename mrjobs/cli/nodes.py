"""`mrjobs nodes`: the cluster's hosts, and letting more in."""

import click

from mrjobs import wording
from mrjobs.cli.terminal import (
    Figure,
    json_option,
    moment,
    say,
    write_json,
    write_lines,
    write_table,
)
from mrjobs.client import Client, Record


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def nodes(context: click.Context, as_json: bool) -> None:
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
@click.option("--label", default="", help="What it is for.")
def token(label: str) -> None:
    """Print a new join token."""
    client = Client()
    write_lines([client.join_token(label)])
    say(f"on the new host: mrjobs node --join {client.url} --token TOKEN --root NAME=DIR")


@nodes.command()
@json_option
def tokens(as_json: bool) -> None:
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
@click.argument("token")
def revoke(token: str) -> None:
    """Refuse further joins with a token, or its prefix."""
    Client().revoke_join_token(token)
    say("revoked; nodes that joined with it run on, but cannot join again")


@nodes.command()
@click.argument("name")
def drain(name: str) -> None:
    """Have a node finish its running tasks and exit."""
    Client().drain(name)
    say(f"{name} will finish its tasks and exit")


@nodes.command()
@click.argument("name")
def forget(name: str) -> None:
    """Remove a host, so that jobs no longer expect its files."""
    Client().forget(name)
    say(f"forgot {name}; jobs no longer expect its files")
