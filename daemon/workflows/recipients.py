"""The outbox as a person sees it: what waits, who can get it, and how."""

from aura.daemon.ledger.view import View
from aura.daemon.outbox import queries
from aura.daemon.workflows.archive import excerpt
from aura.daemon.workflows.call import Call, Handlers
from aura.daemon.workflows.following import follower_of
from aura.schema.outbox import Delivery, ListOutbox, Outbox, Recipient
from aura.schema.sessions import Host

SETTLED_LISTED_MAX = 10
RECIPIENTS_MAX = 20

_RECENT = """
    SELECT lower(hex(conversation)), host, first_prompt FROM sessions WHERE kept > 0
    AND conversation NOT IN (SELECT conversation FROM session_parents)
    ORDER BY last_ms DESC LIMIT ?"""


def _recent(view: View) -> list[tuple[str, Host, str]]:
    rows = view.db.execute(_RECENT, [RECIPIENTS_MAX]).fetchall()
    prompts = view.by_seq(seq for *_, seq in rows if seq)
    return [
        (conversation, host, excerpt(prompts[seq]) if seq in prompts else "")
        for conversation, host, seq in rows
    ]


async def list_outbox(call: Call, request: ListOutbox) -> Outbox:
    follower = follower_of(call.library)
    connected = {each.host for each in follower.connections.serving(call.root)}

    def delivery(conversation: str, host: Host) -> Delivery:
        if host not in connected:
            return "copy"
        return "at_once" if follower.presence.can_be_woken(conversation) else "next_prompt"

    messages, recent = await call.read(
        lambda view: (
            queries.settled(view, SETTLED_LISTED_MAX) + queries.waiting(view),
            _recent(view),
        )
    )
    return Outbox(
        messages=messages,
        recipients=[Recipient(id, host, title, delivery(id, host)) for id, host, title in recent],
        otherwise="next_prompt" if connected else "copy",
    )


HANDLERS: Handlers = {ListOutbox: list_outbox}
