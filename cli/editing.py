"""What the commands that change files share."""

from typing import BinaryIO, get_args

import click

from aura.cli.invocation import Invocation
from aura.schema.errors import Refused
from aura.schema.files import Edited, Eol
from aura.schema.operations import REQUEST_BYTES_MAX, request_too_large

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


def report(aura: Invocation, edited: Edited) -> None:
    undo = f"\nTo take it back: aura file undo {edited.id}" if edited.applied else ""
    aura.answer(edited, edited.for_model() + undo)
