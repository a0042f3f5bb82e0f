from aura.cli.invocation import Invocation, aura_command
from aura.schema.hosts import Exclude


@aura_command
def command(aura: Invocation) -> None:
    """Take back `aura workspace exclude`. What was said in between is never caught up."""
    aura.answer(aura.call(Exclude(excluded=False)), "This workspace is no longer excluded.")
