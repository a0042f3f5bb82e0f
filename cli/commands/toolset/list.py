from aura.cli.invocation import Invocation, aura_command
from aura.cli.toolsets import show
from aura.schema.toolsets import ListToolsets


@aura_command
def command(aura: Invocation) -> None:
    """List the toolsets, their tools, and whether each is on here."""
    show(aura, aura.call(ListToolsets()))
