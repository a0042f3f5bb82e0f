from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_promoted, layer_option, map_option
from aura.schema.runs import Promote


@aura_command
@click.argument("node")
@layer_option
@map_option
def command(aura: Invocation, **fields: Any) -> None:
    """Make a memory candidate of a node."""
    answer_promoted(aura, aura.call(Promote("memory", **fields)))
