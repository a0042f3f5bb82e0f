from aura.cli.invocation import Invocation, aura_command
from aura.cli.launch import stop
from aura.schema.daemon import DaemonStatus


@aura_command
def command(aura: Invocation) -> None:
    """Stop the daemon, once the writes that it accepted are done."""
    text = "Aura stopped." if stop(aura.home) else "Aura was not running."
    aura.answer(DaemonStatus(running=False), text)
