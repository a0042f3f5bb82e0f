from pathlib import Path

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.wording import counted
from aura.schema.upkeep import Backup


@aura_command
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def command(aura: Invocation, folder: Path) -> None:
    """Copy every ledger, and the settings, into a new folder. Agents may go on writing."""
    done = aura.call(Backup(path=str(folder.resolve())))
    lines = [f"Backed up {counted(len(done.ledgers), 'ledger')} to {done.path}"]
    lines += [f"Not backed up: {failure}" for failure in done.failures]
    aura.answer(done, "\n".join(lines), ok=not done.failures)
