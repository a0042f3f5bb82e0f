from pathlib import Path

import click

from aura.cli.candidates import described
from aura.cli.invocation import FILE, Invocation, aura_command
from aura.schema.extraction import ImportMarkdown


@aura_command
@click.argument("file", type=FILE)
@click.option("--dry-run", "--preview", "preview", is_flag=True, help="Only show the candidates.")
def command(aura: Invocation, file: Path, preview: bool) -> None:
    """Turn the rules in a CLAUDE.md or AGENTS.md into candidates for you to sign."""
    found = aura.call(ImportMarkdown(path=str(file.resolve()), preview=preview))
    aura.answer(found, described(found, to_create="Leave out --dry-run to create them."))
