import click

from aura.cli import describing
from aura.cli.invocation import Invocation, aura_command
from aura.schema.taste import ListTaste


@aura_command
@click.option("--retired", is_flag=True, help="Include what is retired.")
def command(aura: Invocation, retired: bool) -> None:
    """List tastes and cards: this workspace's and your own."""
    reply = aura.call(ListTaste(retired=retired))
    text = "\n\n".join(map(describing.taste, [*reply.tastes, *reply.cards]))
    aura.answer(reply, text or "There is no taste yet. State one with `aura taste add`.")
