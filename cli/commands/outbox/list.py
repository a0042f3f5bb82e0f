from aura.cli.invocation import Invocation, aura_command
from aura.schema.outbox import ListOutbox


@aura_command
def command(aura: Invocation) -> None:
    """List messages, and the conversations that can get one."""
    found = aura.call(ListOutbox())
    lines = [
        f"{each.id}  {each.state.replace('_', ' '):<11}  to {each.conversation or 'the next'}  "
        + " ".join((each.text or "(erased)").split())[:60]
        for each in found.messages
    ] or ["No message is waiting. Queue one with `aura outbox send`."]
    if found.recipients:
        lines.append("Conversations:")
        lines += [
            f"{each.conversation}  {each.host}  {each.title[:60]}" for each in found.recipients
        ]
    aura.answer(found, "\n".join(lines))
