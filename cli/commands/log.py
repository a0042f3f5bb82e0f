from typing import Any, get_args

import click

from aura.cli.invocation import Invocation, aura_command, user_option
from aura.schema.archive import EVENTS_PER_LIST_MAX, Log
from aura.schema.events import Actor
from aura.schema.times import local_time


@aura_command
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
def command(aura: Invocation, **options: Any) -> None:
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
