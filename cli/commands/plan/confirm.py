from aura.cli.invocation import Invocation, aura_command, signer_option, yes_option
from aura.cli.maps import map_option
from aura.schema.plans import ConfirmPlan
from aura.schema.runs import ReadPlan


@aura_command
@map_option
@signer_option
@yes_option
def command(aura: Invocation, map: str | None, signer: str, yes: bool) -> None:
    """Read a plan and sign it, so that it can be run."""
    request = ConfirmPlan(signer, map=map)
    if aura.client.is_person() and not yes:
        board = aura.call(ReadPlan(map))
        request.map, request.version = board.map, board.version
        aura.tell(board.in_full())
        aura.confirm("Confirm this plan?", yes=False)
    aura.answer(aura.call(request), "Confirmed. Next: `aura run start`.")
