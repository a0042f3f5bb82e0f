import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_change, map_option
from aura.schema.maps import PoolNodes


@aura_command
@click.argument("nodes", nargs=-1, required=True)
@click.option("--remove", is_flag=True, help="Take them out instead.")
@map_option
def command(aura: Invocation, nodes: tuple[str, ...], remove: bool, map: str | None) -> None:
    """Put nodes into the decision pool, which a plan must cover."""
    answer_change(aura, aura.call(PoolNodes(list(nodes), not remove, map=map)))
