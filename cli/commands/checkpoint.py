from aura.cli.commands.verify import check_here
from aura.cli.invocation import Invocation, aura_command, user_option
from aura.schema.errors import Refused
from aura.schema.ledger import Scope, Verify


@aura_command
@user_option
def command(aura: Invocation, scope: Scope) -> None:
    """Print a value to keep elsewhere, for `aura verify --against`.

    Only a copy that no program of yours can alter, such as one in a pushed commit, exposes a
    deliberate rewrite of both the ledger and Aura's own checkpoint file.
    """
    verified = check_here(aura, Verify(quick=True, scope=scope))
    if verified.faults:
        raise Refused(verified.faults[0].code, f"{verified.faults[0].message} Run `aura verify`.")
    if not verified.checkpoint:
        raise Refused("no_ledger", "There is no ledger here yet. Record or import something first.")
    aura.answer({"checkpoint": verified.checkpoint, "events": verified.events}, verified.checkpoint)
