import click

from aura.cli.invocation import Invocation, aura_command, idempotency_option, to_option
from aura.schema.outbox import SendMessage


@aura_command
@click.argument("text")
@to_option
@idempotency_option
def command(aura: Invocation, text: str, to: str | None, idempotency_key: str | None) -> None:
    """Queue a message for a conversation."""
    sent = aura.call(SendMessage(text=text, conversation=to, idempotency_key=idempotency_key))
    aura.answer(sent, f"Queued {sent.id}")
