"""Messages that wait for a conversation."""

import click

from aura.cli.invocation import CommandGroup, Invocation, idempotency_option, to_option
from aura.schema.outbox import CancelMessage, ListOutbox, SendMessage

commands = CommandGroup(__doc__)


@commands.add("cancel")
@click.argument("id")
def cancel_command(aura: Invocation, id: str) -> None:
    """Withdraw a message that the host's log has not confirmed."""
    sent = aura.call(CancelMessage(id=id))
    stopped = f"{sent.id} was handed over, so the agent may have it. It will not be repeated."
    aura.answer(sent, stopped if sent.status == "stopped" else f"Cancelled {sent.id}")


@commands.add("list")
def list_command(aura: Invocation) -> None:
    """List messages, and the conversations that can get one."""
    found = aura.call(ListOutbox())
    lines = [
        f"{each.id}  {each.state.replace('_', ' '):<11}  to {each.conversation or 'the next'}  "
        + " ".join((each.text or "(erased)").split())[:60]
        for each in found.messages
    ] or ["No message is waiting. Queue one with `aura outbox send`."]
    if found.recipients:
        lines.append("Conversations:")
        lines += [
            f"{each.conversation}  {each.host}  {each.title[:60]}" for each in found.recipients
        ]
    aura.answer(found, "\n".join(lines))


@commands.add("send")
@click.argument("text")
@to_option
@idempotency_option
def send_command(aura: Invocation, text: str, to: str | None, idempotency_key: str | None) -> None:
    """Queue a message for a conversation."""
    sent = aura.call(SendMessage(text=text, conversation=to, idempotency_key=idempotency_key))
    aura.answer(sent, f"Queued {sent.id}")
