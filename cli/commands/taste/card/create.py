from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.taste import CardCreate, CardImage

image_option = click.option(
    "--image",
    type=(str, str, int, str),
    metavar="MODEL PROMPT SEED VERSION",
    callback=lambda ctx, option, given: given and CardImage(*given),
    help="How to make its picture.",
)


@aura_command
@click.argument("tastes", nargs=-1, required=True)
@click.option("--title", required=True, help="Its name.")
@click.option("--attitude", required=True, help="What its tastes have in common.")
@click.option("--tensions", default="", help="Where they pull against each other.")
@click.option("--influence", default="", help="How they should shape the work.")
@image_option
def command(aura: Invocation, **fields: Any) -> None:
    """Group the tastes with these ids under a new card."""
    made = aura.call(CardCreate(**fields))
    aura.answer(made, f"{made.status} {made.id}")
