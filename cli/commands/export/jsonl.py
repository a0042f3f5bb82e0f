from pathlib import Path

import click

from aura.cli.invocation import Invocation, aura_command, output_option, user_option
from aura.cli.wording import counted
from aura.schema.ledger import ExportJsonl, Scope


@aura_command
@output_option
@click.option("--personal/--no-personal", default=True, help="Include what only you may read.")
@user_option
def command(aura: Invocation, output: Path, personal: bool, scope: Scope) -> None:
    """Write the whole ledger as JSONL that can be verified and restored from the file alone."""
    done = aura.call(ExportJsonl(path=str(output.resolve()), personal=personal, scope=scope))
    aura.answer(done, f"Wrote {counted(done.events, 'event')} to {done.path}\n{done.checkpoint}")
