from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_promoted, layer_option
from aura.schema.runs import Promote


@aura_command
@click.argument("run")
@click.argument("node")
@click.argument("into", type=click.Choice(["memory", "node"], case_sensitive=False))
@click.option("--title", help="The memory's key, or the node's title.")
@layer_option
def command(aura: Invocation, **fields: Any) -> None:
    """Make a memory candidate, or a new node of the map, of a node's result."""
    answer_promoted(aura, aura.call(Promote(**fields)))
