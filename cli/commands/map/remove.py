import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_change, map_option
from aura.schema.maps import UpdateMap


@aura_command
@click.argument("nodes", nargs=-1, required=True)
@map_option
def command(aura: Invocation, nodes: tuple[str, ...], map: str | None) -> None:
    """Remove nodes. Their children move up, and `aura map undo` brings them back."""
    answer_change(aura, aura.call(UpdateMap(map, remove=list(nodes))))
