from aura.cli.invocation import Invocation, aura_command
from aura.schema.sources import ListSources


@aura_command
def command(aura: Invocation) -> None:
    """List the registry's products and their pages."""
    sources = aura.call(ListSources())
    aura.answer(sources, f"{sources.for_model()}\n\nAdd your own in {sources.path}")
