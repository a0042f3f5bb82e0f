from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import answer_run, map_option
from aura.schema.runs import StartRun


@aura_command
@map_option
def command(aura: Invocation, map: str | None) -> None:
    """Start a run of a map's confirmed plan. No agent is called yet."""
    answer_run(aura, aura.call(StartRun(map)))
