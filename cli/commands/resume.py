from aura.cli.invocation import Invocation, aura_command
from aura.schema.hosts import Pause


@aura_command
def command(aura: Invocation) -> None:
    """Start capture again after `aura pause`."""
    aura.answer(aura.call(Pause(paused=False)), "Capture is on again, from this moment.")
