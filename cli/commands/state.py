from typing import Any

from aura.cli import describing
from aura.cli.invocation import Invocation, as_of_option, aura_command, only_layer_option
from aura.schema.memory import State
from aura.schema.times import local_time


@aura_command
@only_layer_option
@as_of_option
def command(aura: Invocation, **options: Any) -> None:
    """List signed memory."""
    state = aura.call(State(**options))
    blocks = [
        f"{each.key} ({each.layer})  {each.id}  {each.signer}, {local_time(each.signed or '')}\n"
        + describing.memory(each)
        for each in sorted(state.memories, key=lambda each: (each.layer, each.key.casefold()))
    ]
    aura.answer(state, "\n\n".join(blocks) or "No memory is signed. See `aura inbox`.")
