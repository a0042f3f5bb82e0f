import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.sources import RouteQuestion


@aura_command
@click.argument("question", nargs=-1, required=True)
def command(aura: Invocation, question: tuple[str, ...]) -> None:
    """Name the products that QUESTION would be searched under. This uses no network."""
    routed = aura.call(RouteQuestion(question=" ".join(question)))
    aura.answer(routed, routed.note or "\n".join(routed.entities))
