"""List workspaces, or link a moved one to its ledger."""

import os
from pathlib import Path

import click
from msgspec import to_builtins

from aura.cli.invocation import CommandGroup, Invocation, yes_option
from aura.cli.wording import counted
from aura.schema.daemon import LinkWorkspace, ListWorkspaces
from aura.schema.hosts import Exclude
from aura.schema.ledger import Forget

commands = CommandGroup(__doc__)


@commands.add("exclude")
@click.option("--erase", is_flag=True, help="Also erase all that it holds, signed memory included.")
@yes_option
def exclude_command(aura: Invocation, erase: bool, yes: bool) -> None:
    """Keep this workspace and its subfolders out of capture, even under `connect --all`."""
    reply = to_builtins(aura.call(Exclude())) | {"erased": 0}
    lines = ["This workspace is excluded. `aura workspace include` takes that back."]
    if held := aura.call(Forget(all=True, preview=True)).matched:
        question = (
            f"Erase the text of its {counted(held, 'event')}, signed memory included? "
            "This cannot be undone."
        )
        if erase if yes else click.confirm(question, default=False, err=True):
            reply["erased"] = aura.call(Forget(all=True)).erased
            lines.append(f"Erased the text of {counted(reply['erased'], 'event')}.")
        else:
            lines.append("What it holds stays, until you run `aura forget --all`.")
    aura.answer(reply, "\n".join(lines))


@commands.add("include")
def include_command(aura: Invocation) -> None:
    """Take back `aura workspace exclude`. What was said in between is never caught up."""
    aura.answer(aura.call(Exclude(excluded=False)), "This workspace is no longer excluded.")


@commands.add("link")
@click.argument("old_folder", type=click.Path(path_type=Path))
@yes_option
def link_command(aura: Invocation, old_folder: Path, yes: bool) -> None:
    """Give this workspace the ledger of the folder that it was moved from.

    Aura follows most moves by itself. This is for a fresh clone, and where it cannot be sure.
    If this workspace has a ledger already, the two swap, so repeating the command undoes it.
    """
    from aura.cli.filing import filed_root
    from aura.schema.archive import Log
    from aura.schema.memory import State

    old = Path(os.path.abspath(old_folder))  # noqa: PTH100 - a symlink may stand in its place.
    name = str(old.parent.resolve() / old.name)
    filed = {each.folder: each.ledger for each in aura.call(ListWorkspaces()).workspaces}
    others = filed.keys() - {str(filed_root(aura))}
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
    now = {each.folder: each.ledger for each in reply.workspaces}.get(str(filed_root(aura)))
    former = next((folder for folder, ledger in filed.items() if ledger == now), name)
    aura.answer(reply, f"{aura.workspace} now has the ledger of {former}.")


@commands.add("list")
def list_command(aura: Invocation) -> None:
    """List the folders that have a ledger."""
    reply = aura.call(ListWorkspaces())
    lines = [
        each.folder + ("" if each.exists else "  (folder is gone)") for each in reply.workspaces
    ]
    aura.answer(reply, "\n".join(lines) or "No workspace has a ledger yet.")
