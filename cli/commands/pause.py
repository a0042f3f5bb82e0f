from aura.cli.invocation import Invocation, aura_command
from aura.schema.hosts import Pause


@aura_command
def command(aura: Invocation) -> None:
    """Stop capture in every workspace. What is said until `aura resume` is never caught up."""
    aura.answer(aura.call(Pause()), "Capture is paused everywhere, until you run `aura resume`.")
