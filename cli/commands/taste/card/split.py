import click

from aura.cli import describing
from aura.cli.invocation import Invocation, aura_command, signer_option
from aura.schema.taste import CardPart, CardSplit


@aura_command
@click.argument("id")
@click.option(
    "--part",
    "parts",
    type=(str, str),
    multiple=True,
    required=True,
    metavar="TITLE ID,ID",
    help="A new card and its tastes. Give two or more.",
)
@signer_option
def command(aura: Invocation, id: str, parts: list[tuple[str, str]], signer: str) -> None:
    """Retire a card, and share its tastes out among new ones."""
    shares = [CardPart(title, ids.replace(",", " ").split()) for title, ids in parts]
    reply = aura.call(CardSplit(id=id, parts=shares, signer=signer))
    aura.answer(reply, "\n\n".join(map(describing.taste, reply.cards)))
