from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command, idempotency_option, to_option
from aura.schema.maps import CreateMap, UpdateMap


@aura_command
@click.argument("topic")
@click.option("--goal", default="", help="What it should lead to.")
@click.option("--principle", default="", help="What the root directions are divided by.")
@click.option(
    "--project", default="main", metavar="ID", help="From `aura map list`. Default: main."
)
@click.option("--ask", "seed", is_flag=True, help="Ask the agent for the first directions.")
@click.option("--from", "source", metavar="ID", help="Ask it to organise this conversation.")
@to_option
@idempotency_option
def command(aura: Invocation, **fields: Any) -> None:
    """Begin a map, from an idea or from a conversation."""
    request = CreateMap(**fields)
    if aura.client.is_person() or request.seed or request.source or request.project != "main":
        reply = aura.call(request)
    else:
        frame = {name: fields[name] for name in ("topic", "goal", "principle", "idempotency_key")}
        reply = aura.call(UpdateMap("new", **frame))
    asked = " The request waits in `aura outbox list`." if reply.message else ""
    aura.answer(reply, f"Began map {reply.map}.{asked}")
