import sys
from typing import Any

import click

from aura.cli.editing import (
    dry_run_option,
    encoding_option,
    eol_option,
    report,
    text_of,
    version_option,
)
from aura.cli.invocation import Invocation, aura_command, idempotency_option
from aura.schema.files import WriteFile


@aura_command
@click.argument("path")
@click.argument("text")
@click.option("--create", is_flag=True, help="Refuse if the file exists.")
@click.option("--overwrite", is_flag=True, help="Replace a file that you have not read.")
@version_option
@encoding_option
@eol_option
@dry_run_option
@idempotency_option
def command(aura: Invocation, text: str, **options: Any) -> None:
    """Create PATH, or replace its whole text. TEXT may be - for stdin."""
    text = text_of(sys.stdin.buffer) if text == "-" else text
    report(aura, aura.call(WriteFile(text=text, **options)))
