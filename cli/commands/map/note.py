from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_change, map_option
from aura.schema.maps import SaveNote


@aura_command
@click.argument("node")
@click.argument("text")
@map_option
def command(aura: Invocation, **fields: Any) -> None:
    """Save your personal note on a node. No agent can read it. An empty TEXT clears it."""
    answer_change(aura, aura.call(SaveNote(**fields)))
