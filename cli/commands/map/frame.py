from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_change, map_option
from aura.schema.maps import ReadMap, UpdateMap


@aura_command
@click.option("--topic", help="What the map is about.")
@click.option("--goal", help="What it should lead to.")
@click.option("--principle", help="What the root directions are divided by.")
@map_option
def command(aura: Invocation, map: str | None, **fields: Any) -> None:
    """Change a map's topic, goal or organising principle."""
    answer_change(aura, aura.call(UpdateMap(map or aura.call(ReadMap()).id, **fields)))
