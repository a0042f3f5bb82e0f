from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_change, map_option
from aura.schema.maps import PlaceNode


@aura_command
@click.argument("node", required=False)
@click.option("--dx", type=int, default=0, help="Right of its usual place.")
@click.option("--dy", type=int, default=0, help="Below its usual place.")
@click.option("--width", type=int, help="160 to 360. Default: the usual.")
@click.option("--height", type=int, help="64 to 240. Default: the usual.")
@map_option
def command(aura: Invocation, **fields: Any) -> None:
    """Set a card's offset and size in pixels. Without NODE, put every card back."""
    answer_change(aura, aura.call(PlaceNode(**fields)))
