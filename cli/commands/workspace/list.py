from aura.cli.invocation import Invocation, aura_command
from aura.schema.daemon import ListWorkspaces


@aura_command
def command(aura: Invocation) -> None:
    """List the folders that have a ledger."""
    reply = aura.call(ListWorkspaces())
    lines = [
        each.folder + ("" if each.exists else "  (folder is gone)") for each in reply.workspaces
    ]
    aura.answer(reply, "\n".join(lines) or "No workspace has a ledger yet.")
