from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import map_option
from aura.schema.runs import ReadPlan


@aura_command
@map_option
def command(aura: Invocation, map: str | None) -> None:
    """Show a map's plan in full."""
    board = aura.call(ReadPlan(map))
    aura.answer(board, board.in_full())
