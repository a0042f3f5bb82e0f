from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_change, map_option
from aura.schema.maps import FileMap


@aura_command
@click.option("--project", metavar="ID", help="The project to move it to.")
@click.option(
    "--archive/--restore", "archived", default=None, help="Put it into the archive, or take it out."
)
@map_option
def command(aura: Invocation, **fields: Any) -> None:
    """Move a map to another project, or into or out of the archive."""
    answer_change(aura, aura.call(FileMap(**fields)))
