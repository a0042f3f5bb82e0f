from typing import Any, get_args

import click

from aura.cli import describing
from aura.cli.invocation import (
    Invocation,
    aura_command,
    idempotency_option,
    signer_option,
    yes_option,
)
from aura.cli.replacing import replaces_option, signed
from aura.cli.showing import show
from aura.cli.walk import everything, walk
from aura.schema.memory import ConfirmMemories
from aura.schema.review import Action, Review


def _confirm_changed(aura: Invocation, signer: str, yes: bool) -> None:
    changed = [item for item in everything(aura) if item.kind == "changed"]
    if changed and aura.client.is_person() and not yes:
        aura.tell("\n\n".join(describing.awaiting(item, full=True) for item in changed))
        aura.confirm(f"Confirm that all {len(changed)} still hold?", yes=False)
    versions = {item.id: item.version for item in changed}
    reply = aura.call(ConfirmMemories(versions=versions, signer=signer))
    aura.answer(reply, f"Confirmed {reply.confirmed}.")


@aura_command
@click.argument("id", required=False)
@click.argument(
    "action",
    type=click.Choice(get_args(Action), case_sensitive=False),
    required=False,
    metavar="[ACTION]",
)
@click.option("--text", help="For edit: the words to sign instead.")
@click.option("--key", help="For edit: another key.")
@click.option("--next-step", help="For edit.")
@click.option("--example", help="For editing a taste.")
@click.option("--avoid", help="For editing a taste.")
@click.option("--valid-from", metavar="TIME", help="For edit.")
@click.option("--valid-to", metavar="TIME", help="For edit.")
@click.option("--reason", default="", help="Agents are told the reason for a rejection.")
@click.option("--confirm-changed", is_flag=True, help="Confirm all memories whose files changed.")
@replaces_option
@signer_option
@yes_option
@idempotency_option
def command(
    aura: Invocation, id: str | None, action: Any, confirm_changed: bool, yes: bool, **fields: Any
) -> None:
    """Sign or turn down a candidate. With no arguments, walk the inbox.

    ID is an id or a memory's key. ACTION is accept, reject, defer or edit for a candidate;
    edit, confirm or retire for what is signed; pause or resume for taste; or undo.
    """
    if confirm_changed:
        return _confirm_changed(aura, fields["signer"], yes)
    if id is None:
        return walk(aura, fields["signer"])
    if action is None:
        raise click.UsageError("Give an ACTION, such as accept or reject.")
    request = Review(id=id, action=action, **fields)
    if aura.client.is_person() and not yes:
        show(aura, request)
        aura.confirm(f"{request.action.capitalize()} {request.id}?", yes=False)
    reviewed = signed(aura, request, may_ask=not yes)
    aura.answer(reviewed, f"{reviewed.status} {reviewed.id}")
