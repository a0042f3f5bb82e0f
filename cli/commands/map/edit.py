from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_change, map_option, node_options
from aura.schema.maps import NodeChange, UpdateMap


@aura_command
@click.argument("id", metavar="NODE")
@click.option("--title", help="Its new title.")
@node_options
@map_option
def command(aura: Invocation, map: str | None, **fields: Any) -> None:
    """Reword, move, park or restore a node."""
    answer_change(aura, aura.call(UpdateMap(map, nodes=[NodeChange(**fields)])))
