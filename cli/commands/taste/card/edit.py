from typing import Any

import click

from aura.cli.commands.taste.card.create import image_option
from aura.cli.invocation import Invocation, aura_command, signer_option
from aura.schema.taste import CardEdit


@aura_command
@click.argument("id")
@click.option("--title", help="Its name.")
@click.option("--attitude", help="What its tastes have in common.")
@click.option("--tensions", help="Where they pull against each other.")
@click.option("--influence", help="How they should shape the work.")
@image_option
@signer_option
def command(aura: Invocation, **fields: Any) -> None:
    """Change a card, and bring its tastes up to their newest versions."""
    edited = aura.call(CardEdit(**fields))
    aura.answer(edited, f"{edited.status} {edited.id}")
