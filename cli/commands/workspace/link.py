from pathlib import Path

import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.daemon import LinkWorkspace


@aura_command
@click.argument("old_folder", type=click.Path(path_type=Path))
def command(aura: Invocation, old_folder: Path) -> None:
    """Give this workspace the ledger of the folder that it was moved from.

    If this workspace has a ledger already, the two swap, so repeating the command undoes it.
    """
    reply = aura.call(LinkWorkspace(moved_from=str(old_folder.resolve())))
    aura.answer(reply, f"{aura.workspace} now has the ledger of {old_folder}.")
