"""The outbox as a person sees it: what waits, who can get it, and how."""

from typing import cast

from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.outbox import queries
from aura.daemon.features.sessions.queries import listed
from aura.daemon.features.sessions.session import Session
from aura.schema.outbox import Delivery, ListOutbox, Outbox, Recipient
from aura.schema.sessions import Host

SETTLED_LISTED_MAX = 10
RECIPIENTS_MAX = 20


async def list_outbox(call: Call, request: ListOutbox) -> Outbox:
    connected = {each.host for each in call.library.connections.serving(call.root)}

    def recipient(session: Session) -> Recipient:
        delivery: Delivery = "next_prompt" if session.host in connected else "copy"
        if session.host in connected and call.library.presence.can_be_woken(session.id):
            delivery = "at_once"
        host = cast(Host, session.host)
        return Recipient(session.id, host, session.title, delivery, session.first_ms)

    messages, recent = await call.read(
        lambda view: (
            queries.settled(view, SETTLED_LISTED_MAX) + queries.waiting(view),
            listed(view, "", 0, RECIPIENTS_MAX)[0],
        )
    )
    return Outbox(
        messages=messages,
        recipients=list(map(recipient, recent)),
        otherwise="next_prompt" if connected else "copy",
    )


HANDLERS: Handlers = {ListOutbox: list_outbox}
