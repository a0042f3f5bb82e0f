from pathlib import Path

import click

from aura.cli.invocation import FILE, Invocation, aura_command, user_option, yes_option
from aura.cli.wording import counted
from aura.schema.ledger import ImportJsonl, Scope


@aura_command
@click.argument("file", type=FILE)
@user_option
@yes_option
def command(aura: Invocation, file: Path, scope: Scope, yes: bool) -> None:
    """Restore what `aura export jsonl` wrote, into a workspace that has no events."""
    if aura.client.is_person():
        aura.confirm(f"Restore {file}, and trust the memory that is signed in it?", yes=yes)
    done = aura.call(ImportJsonl(path=str(file.resolve()), scope=scope))
    aura.answer(done, f"Restored {counted(done.events, 'event')}.\n{done.checkpoint}")
