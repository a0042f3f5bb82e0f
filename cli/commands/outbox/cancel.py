import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.outbox import CancelMessage


@aura_command
@click.argument("id")
def command(aura: Invocation, id: str) -> None:
    """Withdraw a message that the host's log has not confirmed."""
    sent = aura.call(CancelMessage(id=id))
    aura.answer(sent, f"Cancelled {sent.id}")
