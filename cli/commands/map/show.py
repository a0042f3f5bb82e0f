from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import map_option
from aura.cli.wording import indented
from aura.schema.maps import ReadMap


@aura_command
@click.argument("node", required=False)
@click.option("--query", "-q", default="", help="Only nodes that hold this text.")
@map_option
def command(aura: Invocation, **fields: Any) -> None:
    """Show a map, or one node's branch. Your personal notes follow it."""
    reply = aura.call(ReadMap(**fields))
    notes = [f"Your note on {node.id}:\n{indented(node.note)}" for node in reply.nodes if node.note]
    aura.answer(reply, "\n\n".join([reply.outline(), *notes]))
