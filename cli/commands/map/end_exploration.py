from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_change, map_option
from aura.schema.maps import EndExploration


@aura_command
@map_option
def command(aura: Invocation, map: str | None) -> None:
    """End a small exploration, so that the agent may add nodes anywhere again."""
    answer_change(aura, aura.call(EndExploration(map=map)))
