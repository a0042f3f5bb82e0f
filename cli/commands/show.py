import click
from msgspec import json

from aura.cli.invocation import Invocation, aura_command
from aura.cli.wording import mentions
from aura.schema.archive import Show
from aura.schema.times import local_time


@aura_command
@click.argument("id")
def command(aura: Invocation, id: str) -> None:
    """Show one event in full."""
    shown = aura.call(Show(id=id))
    event = shown.event
    lines = [
        f"{event.type} {event.id} (event {event.seq})",
        f"{local_time(event.time)}, {event.actor} through {event.channel}",
        *(f"{name}: {json.encode(value).decode()}" for name, value in event.facts.items()),
        "",
        "(erased)" if event.erased else shown.text or json.format(json.encode(shown.body)).decode(),
        *mentions("\nCited by:", shown.cited_by),
    ]
    aura.answer(shown, "\n".join(lines))
