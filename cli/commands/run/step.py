from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import run_option
from aura.schema.runs import TakeStep


@aura_command
@run_option
def command(aura: Invocation, run: str | None) -> None:
    """Take the prompt of the node that was begun. The node is then running."""
    reply = aura.call(TakeStep(run))
    aura.answer(reply, reply.prompt)
