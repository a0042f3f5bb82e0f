from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_change, map_option, node_options
from aura.schema.maps import NodeChange, UpdateMap


@aura_command
@click.argument("titles", nargs=-1, required=True)
@node_options
@map_option
def command(aura: Invocation, titles: tuple[str, ...], map: str | None, **fields: Any) -> None:
    """Add a node for each title."""
    nodes = [NodeChange(title=title, **fields) for title in titles]
    answer_change(aura, aura.call(UpdateMap(map, nodes=nodes)))
