"""Commands that record evidence and read the ledger's events."""

import os
import sys
from typing import Any, get_args

import click
from msgspec import json

from aura.cli.invocation import CommandGroup, Invocation, idempotency_option, user_option
from aura.cli.wording import indented, mentions
from aura.schema.archive import AROUND_BY_DEFAULT, AROUND_MAX, EVENTS_PER_LIST_MAX, Log, Show
from aura.schema.events import Actor
from aura.schema.host_variables import SESSION_VARIABLES
from aura.schema.ledger import Record
from aura.schema.operations import REQUEST_BYTES_MAX
from aura.schema.reading import HANDOFF_BYTES_DEFAULT, HANDOFF_BYTES_MAX, HANDOFF_BYTES_MIN, Handoff
from aura.schema.times import local_time

commands = CommandGroup()


@commands.add("record")
@click.argument("text")
@click.option("--session", metavar="S", help="The conversation that it belongs to.")
@idempotency_option
def record_command(
    aura: Invocation, text: str, session: str | None, idempotency_key: str | None
) -> None:
    """Record evidence that a memory can cite, and print its id. TEXT may be - for stdin."""
    if text == "-":
        text = sys.stdin.buffer.read(REQUEST_BYTES_MAX + 1).decode("utf-8-sig", "replace")
    recorded = aura.call(Record(text=text, session=session, idempotency_key=idempotency_key))
    aura.answer(recorded, recorded.id)


@commands.add("log")
@click.option("--type", metavar="TYPE", help="Such as memory.proposed, or just memory.")
@click.option(
    "--actor",
    type=click.Choice(get_args(Actor), case_sensitive=False),
    help="Only what this one recorded.",
)
@click.option("--session", metavar="S", help="Only this conversation.")
@click.option("--before-seq", type=click.IntRange(1), metavar="N", help="Start below event N.")
@click.option(
    "--limit",
    type=click.IntRange(1, EVENTS_PER_LIST_MAX),
    default=30,
    show_default=True,
    help="The most events.",
)
@user_option
def log_command(aura: Invocation, **options: Any) -> None:
    """List events, newest first."""
    logged = aura.call(Log(**options))
    lines = [
        f"{each.seq:>6}  {each.id}  {local_time(each.time)}  {each.actor:<6}  {each.type:<18}  "
        + ("(erased)" if each.erased else each.excerpt[:80])
        for each in logged.events
    ]
    if logged.next_before_seq:
        lines.append(f"Older events: add --before-seq {logged.next_before_seq}")
    aura.answer(logged, "\n".join(lines) or "No events here yet, or none that match.")


@commands.add("show")
@click.argument("id")
@click.option(
    "--around",
    type=click.IntRange(0, AROUND_MAX),
    default=AROUND_BY_DEFAULT,
    show_default=True,
    metavar="N",
    help="The entries to show before it and after it.",
)
def show_command(aura: Invocation, id: str, around: int) -> None:
    """Show one event in full, the entries around it and, for a failure, what made it pass."""
    shown = aura.call(Show(id=id, around=around))
    event = shown.event
    lines = [
        f"{event.type} {event.id} (event {event.seq})",
        f"{local_time(event.time)}, {event.actor} through {event.channel}",
        *(f"{name}: {json.encode(value).decode()}" for name, value in event.facts.items()),
        "",
        "(erased)" if event.erased else shown.text or json.format(json.encode(shown.body)).decode(),
        *(f"\n{heading}:\n{indented(text)}" for heading, text in shown.surroundings()),
        *mentions("\nCited by:", shown.cited_by),
    ]
    aura.answer(shown, "\n".join(lines))


@commands.add("handoff")
@click.argument("conversation", required=False)
@click.option(
    "--budget",
    type=click.IntRange(HANDOFF_BYTES_MIN, HANDOFF_BYTES_MAX),
    default=HANDOFF_BYTES_DEFAULT,
    show_default=True,
    metavar="BYTES",
    help="The most to print.",
)
def handoff_command(aura: Invocation, conversation: str | None, budget: int) -> None:
    """Print what the next agent needs to carry on with a conversation.

    CONVERSATION is an id or a host's name. The default is the latest work here, other than that of
    the conversation that asks.
    """
    own = next(filter(None, map(os.environ.get, SESSION_VARIABLES)), None)
    handed = aura.call(Handoff(conversation=conversation, budget=budget, session=own))
    aura.answer(handed, handed.markdown)
