from typing import Any, BinaryIO

import click
from msgspec import DecodeError, json

from aura.cli.editing import (
    dry_run_option,
    encoding_option,
    eol_option,
    report,
    text_of,
    version_option,
)
from aura.cli.invocation import Invocation, aura_command, idempotency_option
from aura.schema.errors import Refused
from aura.schema.files import EditFiles, Hunk


def _hunks_in(file: BinaryIO) -> list[Hunk]:
    try:
        return json.decode(text_of(file), type=list[Hunk])
    except (DecodeError, RecursionError) as error:
        raise Refused(
            "bad_request",
            f'The edits cannot be read: {error}. Give a JSON array such as [{{"path": "a.py", '
            '"old": "x", "new": "y"}].',
        ) from error


@aura_command
@click.argument("path", required=False)
@click.option("--new", metavar="T", help="The replacement. Empty deletes.")
@click.option("--old", metavar="T", help="Text that occurs once, in the file or in the address.")
@click.option("--symbol", metavar="NAME", help="name, kind:name, Outer/name, name#2 or a key path.")
@click.option("--handle", metavar="H", help="A handle from a read or an edit.")
@click.option("--lines", metavar="A-B", help="Line numbers, from 1.")
@click.option("--cue", metavar="WORD", help="The one line that has this word.")
@click.option("--anchor", metavar="T", help="Lines as loosely remembered.")
@click.option("--all", "replace_all", is_flag=True, help="Replace every occurrence of --old.")
@click.option("--line", type=click.IntRange(1), metavar="K", help="Only line K of the address.")
@click.option("--near", type=click.IntRange(1), metavar="N", help="Take the match nearest line N.")
@click.option("--before", "position", flag_value="before", help="Insert lines before the address.")
@click.option("--after", "position", flag_value="after", help="Insert lines after the address.")
@click.option("--expect", metavar="T", help="Refuse unless the address holds this text.")
@version_option
@encoding_option
@eol_option
@click.option("--batch", type=click.File("rb"), help="A JSON array of edits, or - for stdin.")
@dry_run_option
@idempotency_option
def command(
    aura: Invocation,
    batch: BinaryIO | None,
    dry_run: bool,
    idempotency_key: str | None,
    **hunk: Any,
) -> None:
    """Replace a part of PATH, or with --batch many parts of many files, all or nothing."""
    given = {name: value for name, value in hunk.items() if value not in (None, False)}
    if batch and given != {"eol": "auto"}:
        raise click.UsageError("With --batch, each edit has its own path and options.")
    if not batch and not {"path", "new"} <= given.keys():
        raise click.UsageError("Give PATH, an address such as --old, and --new; or give --batch.")
    if given.get("old") == "":
        raise Refused("bad_address", "--old is empty. Give the text to replace.")
    edits = _hunks_in(batch) if batch else [Hunk(**given)]
    report(
        aura, aura.call(EditFiles(edits=edits, dry_run=dry_run, idempotency_key=idempotency_key))
    )
