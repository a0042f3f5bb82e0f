from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_change, map_option
from aura.schema.maps import UndoChange


@aura_command
@click.option("--redo", is_flag=True, help="Make the last undone change again.")
@map_option
def command(aura: Invocation, **fields: Any) -> None:
    """Take back a map's last change, yours or an agent's."""
    answer_change(aura, aura.call(UndoChange(**fields)))
