from pathlib import Path

import click

from aura.cli.invocation import Invocation, aura_command, yes_option
from aura.cli.wording import counted
from aura.schema.upkeep import Restore


@aura_command
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--all", is_flag=True, help="Every ledger in the backup, each to its own folder.")
@click.option("--from", "source", metavar="DIR", help="The workspace's folder then, or `user`.")
@yes_option
def command(aura: Invocation, folder: Path, all: bool, source: str | None, yes: bool) -> None:
    """Put back this workspace's ledger from a backup. What was forgotten since stays forgotten.

    The ledger that it replaces is kept, as another backup, beside FOLDER.
    """
    if aura.client.is_person():
        what = "every ledger in it" if all else f"the ledger of {aura.workspace}"
        aura.confirm(f"Go back to {folder} for {what}?", yes=yes)
    done = aura.call(Restore(path=str(folder.resolve()), all=all, source=source))
    lines = [f"Restored {counted(len(done.ledgers), 'ledger')}."]
    if done.replaced:
        lines.append(
            f"What was there is in {done.replaced}. Restore that to undo this, or delete it."
        )
    aura.answer(done, "\n".join(lines))
