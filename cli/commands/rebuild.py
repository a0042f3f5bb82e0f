from aura.cli.invocation import Invocation, aura_command, user_option
from aura.cli.wording import counted
from aura.schema.ledger import Rebuild, Scope


@aura_command
@user_option
def command(aura: Invocation, scope: Scope) -> None:
    """Recreate every projection from the events."""
    rebuilt = aura.call(Rebuild(scope=scope))
    aura.answer(rebuilt, f"Rebuilt every projection from {counted(rebuilt.events, 'event')}.")
