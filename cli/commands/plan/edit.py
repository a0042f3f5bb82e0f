from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import map_option
from aura.schema.plans import EditStep


@aura_command
@click.argument("node")
@click.option("--title", help="Its new title.")
@click.option("--instruction", help="What the agent is told to do.")
@click.option("--criterion", "criteria", multiple=True, help="Repeatable. They replace the old.")
@click.option("--input", "inputs", multiple=True, help="What it needs. Repeatable, as above.")
@click.option("--output", "outputs", multiple=True, help="What it makes. Repeatable, as above.")
@map_option
def command(aura: Invocation, **fields: Any) -> None:
    """Reword one node of a plan. For its structure, export it, edit that, and write it back."""
    reply = aura.call(EditStep(**{name: value for name, value in fields.items() if value != ()}))
    aura.answer(reply, "Saved. Next: `aura plan confirm`.")
