from typing import Any, get_args

import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.taste import RequestedAction, TasteReview


@aura_command
@click.argument("id")
@click.argument("action", type=click.Choice(get_args(RequestedAction), case_sensitive=False))
@click.option("--text", "attitude", help="For edit: the new words.")
@click.option("--reason", default="", help="Why, for the person to read.")
def command(aura: Invocation, **fields: Any) -> None:
    """Ask the person to change a taste."""
    filed = aura.call(TasteReview(**fields))
    aura.answer(filed, f"{filed.status} {filed.id}\n{filed.message}")
