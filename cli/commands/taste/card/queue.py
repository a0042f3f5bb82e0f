import click

from aura.cli import describing
from aura.cli.invocation import Invocation, aura_command
from aura.schema.taste import CardQueue


@aura_command
@click.option(
    "--limit", type=click.IntRange(1, 100), default=5, show_default=True, help="The most cards."
)
def command(aura: Invocation, limit: int) -> None:
    """List the cards most due for review."""
    reply = aura.call(CardQueue(limit=limit))
    aura.answer(reply, "\n\n".join(map(describing.taste, reply.cards)) or "There are no cards.")
