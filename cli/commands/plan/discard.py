from aura.cli.invocation import Invocation, aura_command, yes_option
from aura.cli.maps import map_option
from aura.schema.plans import DiscardPlan
from aura.schema.runs import ReadPlan


@aura_command
@map_option
@yes_option
def command(aura: Invocation, map: str | None, yes: bool) -> None:
    """Drop a map's plan and go back to exploring. The pool and past runs are kept."""
    request = DiscardPlan(map=map)
    if aura.client.is_person() and not yes:
        board = aura.call(ReadPlan(map))
        request.map, request.version = board.map, board.version
        aura.confirm(f"Drop the plan for {board.topic!r}?", yes=False)
    aura.answer(aura.call(request), "The map is open for exploring again.")
