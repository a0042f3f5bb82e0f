from aura.cli.invocation import Invocation, aura_command, user_option, yes_option
from aura.cli.wording import counted
from aura.schema.ledger import Reanchor, Scope


@aura_command
@user_option
@yes_option
def command(aura: Invocation, scope: Scope, yes: bool) -> None:
    """Accept a ledger that was restored, cut or lost, so that it takes writes again."""
    if aura.client.is_person():
        aura.confirm("Accept the ledger as it is now, without any events it has lost?", yes=yes)
    reply = aura.call(Reanchor(scope=scope))
    text = f"Re-anchored, and erased {counted(reply.erased_again, 'body', 'bodies')} again."
    aura.answer(
        reply, text if reply.status == "reanchored" else "The ledger matches its checkpoint."
    )
