"""Read and edit the workspace's files, changing no byte outside an edit."""

import sys
from typing import Any, BinaryIO, get_args

import click
from msgspec import DecodeError, json

from aura.cli.invocation import CommandGroup, Invocation, idempotency_option
from aura.schema.errors import Refused
from aura.schema.files import (
    BUDGET_CHARS,
    BUDGET_CHARS_MAX,
    Edited,
    EditFiles,
    Eol,
    Hunk,
    Mode,
    ReadFiles,
    UndoEdit,
    WriteFile,
)
from aura.schema.operations import REQUEST_BYTES_MAX, request_too_large

commands = CommandGroup(__doc__)

encoding_option = click.option("--encoding", metavar="E", help="The file's. Default: detect it.")
version_option = click.option("--version", metavar="V", help="The version that you read.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the diff, and write nothing.")
eol_option = click.option(
    "--eol",
    type=click.Choice(get_args(Eol), case_sensitive=False),
    default="auto",
    help="The endings of new lines. Default: those around them.",
)


def text_of(file: BinaryIO) -> str:
    if len(raw := file.read(REQUEST_BYTES_MAX + 1)) > REQUEST_BYTES_MAX:
        raise request_too_large()
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refused("bad_text", "The input is not UTF-8. Convert it first.") from error


def _answer_edit(aura: Invocation, edited: Edited) -> None:
    undo = f"\nTo take it back: aura file undo {edited.id}" if edited.applied else ""
    aura.answer(edited, edited.for_model() + undo)


def _hunks_in(file: BinaryIO) -> list[Hunk]:
    try:
        return json.decode(text_of(file), type=list[Hunk])
    except (DecodeError, RecursionError) as error:
        raise Refused(
            "bad_request",
            f'The edits cannot be read: {error}. Give a JSON array such as [{{"path": "a.py", '
            '"old": "x", "new": "y"}].',
        ) from error


@commands.add("edit")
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
def edit_command(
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
    _answer_edit(
        aura, aura.call(EditFiles(edits=edits, dry_run=dry_run, idempotency_key=idempotency_key))
    )


@commands.add("read")
@click.argument("paths", nargs=-1, required=True)
@click.option(
    "--mode",
    type=click.Choice(get_args(Mode), case_sensitive=False),
    default="auto",
    help="Default: what the other options imply; else the text if it fits, or its map.",
)
@click.option("--symbol", metavar="NAME", help="Show this symbol, heading or key path.")
@click.option("--phrase", metavar="T", help="Search for this, or with --mode around show it.")
@click.option("--lines", metavar="A-B", help="Show these lines: 7, 7-20 or 7-.")
@click.option("--since", metavar="V", help="Show what changed since this version.")
@click.option("--kind", metavar="K", help="Map only this kind of symbol, such as class.")
@click.option("--context", type=click.IntRange(0, 1000), help="Lines on each side of a match.")
@click.option(
    "--budget",
    type=click.IntRange(100, BUDGET_CHARS_MAX),
    default=BUDGET_CHARS,
    show_default=True,
    help="Characters, shared among the files.",
)
@encoding_option
def read_command(aura: Invocation, paths: tuple[str, ...], **options: Any) -> None:
    """Show as much of each file as an intent needs."""
    readings = aura.call(ReadFiles(paths=list(paths), **options))
    aura.answer(readings, readings.for_model(), ok=not any(each.error for each in readings.files))


@commands.add("undo")
@click.argument("id")
@dry_run_option
def undo_command(aura: Invocation, id: str, dry_run: bool) -> None:
    """Put back the exact bytes from before an edit. `aura log --type file` lists edits."""
    _answer_edit(aura, aura.call(UndoEdit(id=id, dry_run=dry_run)))


@commands.add("write")
@click.argument("path")
@click.argument("text")
@click.option("--create", is_flag=True, help="Refuse if the file exists.")
@click.option("--overwrite", is_flag=True, help="Replace a file that you have not read.")
@version_option
@encoding_option
@eol_option
@dry_run_option
@idempotency_option
def write_command(aura: Invocation, text: str, **options: Any) -> None:
    """Create PATH, or replace its whole text. TEXT may be - for stdin."""
    text = text_of(sys.stdin.buffer) if text == "-" else text
    _answer_edit(aura, aura.call(WriteFile(text=text, **options)))
