import os
from pathlib import Path

import click

from aura.cli.filing import filed_root
from aura.cli.invocation import Invocation, aura_command, yes_option
from aura.cli.wording import counted
from aura.schema.archive import Log
from aura.schema.daemon import LinkWorkspace, ListWorkspaces
from aura.schema.memory import State


@aura_command
@click.argument("old_folder", type=click.Path(path_type=Path))
@yes_option
def command(aura: Invocation, old_folder: Path, yes: bool) -> None:
    """Give this workspace the ledger of the folder that it was moved from.

    Aura follows most moves by itself. This is for a fresh clone, and where it cannot be sure.
    If this workspace has a ledger already, the two swap, so repeating the command undoes it.
    """
    old = Path(os.path.abspath(old_folder))  # noqa: PTH100 - a symlink may stand in its place.
    name = str(old.parent.resolve() / old.name)
    filed = {each.folder for each in aura.call(ListWorkspaces()).workspaces}
    others = filed - {str(filed_root(aura))}
    shelved = (each.partition("@former-")[0] for each in others)
    is_swap = {name, str(old.resolve())} & {*others, *shelved}
    if is_swap and (latest := aura.call(Log(limit=1)).events) and aura.client.is_person():
        signed = counted(aura.call(State(limit=1)).total, "signed memory", "signed memories")
        aura.confirm(
            f"This workspace already has {counted(latest[0].seq, 'event')} and {signed}. Ledgers "
            f"cannot be joined, so they would be filed under {old_folder} instead. Swap the two?",
            yes=yes,
        )
    reply = aura.call(LinkWorkspace(moved_from=str(old)))
    aura.answer(reply, f"{aura.workspace} now has the ledger of {old_folder}.")
