"""`mrjobs ls`: what the nodes hold."""

import click

from mrjobs import wording
from mrjobs.cli.terminal import Figure, json_option, moment, say, write_json, write_table
from mrjobs.client import Client


@click.command()
@click.argument("datasets", nargs=-1, metavar="[DATASET]...")
@json_option
def ls(datasets: tuple[str, ...], as_json: bool) -> None:
    """List a dataset's files, and the nodes that hold them.

    With no dataset, list the roots.
    """
    if datasets:
        _files(datasets, as_json)
    else:
        _roots(as_json)


def _files(patterns: tuple[str, ...], as_json: bool) -> None:
    found = Client().ls(*patterns)
    files = found["files"]
    if as_json:
        write_json(files)
    elif files:
        rows = (
            (
                file["path"],
                Figure(wording.size(file["size"])),
                moment(file["modified_at"]),
                ",".join(file["nodes"]) or "-",
            )
            for file in files
        )
        write_table(("FILE", "SIZE", "MODIFIED", "NODES"), rows, whole=("FILE", "MODIFIED"))
        say(f"{wording.counted(len(files), 'file')}, {wording.size(found['total_bytes'])}")
    if not files:
        say("dataset matched no files")
    for note in found["notes"]:
        say(f"note: {note}")


def _roots(as_json: bool) -> None:
    roots = Client().browse(limit=100_000)
    if as_json:
        write_json(roots)
    elif roots:
        write_table(("ROOT", "NODES"), ((root["path"], ",".join(root["nodes"])) for root in roots))
    else:
        say("no node exports a root; give `mrjobs up` or `mrjobs node` a --root NAME=DIR")
