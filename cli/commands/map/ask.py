from typing import Any, get_args

import click

from aura.cli.invocation import Invocation, aura_command, idempotency_option, to_option
from aura.cli.maps import answer_change, map_option
from aura.schema.maps import Ask, AskAgent


@aura_command
@click.argument("action", type=click.Choice(get_args(Ask), case_sensitive=False), metavar="ACTION")
@click.argument("node", required=False)
@click.option("--text", default="", help="Words of your own to add.")
@to_option
@map_option
@idempotency_option
def command(aura: Invocation, **fields: Any) -> None:
    """Ask the agent, through the outbox, to work on a map.

    With a NODE: continue, explore, tidy, compare, converge, or note, which brings your personal
    note into the turn. Without one: seed, organise, evaluate or plan.
    """
    answer_change(aura, aura.call(AskAgent(**fields)))
