from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.projects import WriteProject


@aura_command
@click.argument("project", required=False)
@click.option("--title", help="Its name.")
@click.option("--goal", help="What its maps should lead to.")
def command(aura: Invocation, **fields: Any) -> None:
    """Set a project's title and goal. Without PROJECT, make a new one."""
    reply = aura.call(WriteProject(**fields))
    aura.answer(reply, f"Saved project {reply.id}.")
