import click

from aura.cli.editing import dry_run_option, report
from aura.cli.invocation import Invocation, aura_command
from aura.schema.files import UndoEdit


@aura_command
@click.argument("id")
@dry_run_option
def command(aura: Invocation, id: str, dry_run: bool) -> None:
    """Put back the exact bytes from before an edit. `aura log --type file` lists edits."""
    report(aura, aura.call(UndoEdit(id=id, dry_run=dry_run)))
