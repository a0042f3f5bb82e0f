"""The outbox as a person sees it: what waits, who can get it, and how."""

from aura.daemon.outbox import queries
from aura.daemon.workflows.call import Call, Handlers
from aura.schema.outbox import ListOutbox, Outbox

SETTLED_LISTED_MAX = 10


async def list_outbox(call: Call, request: ListOutbox) -> Outbox:
    messages = await call.read(
        lambda view: queries.settled(view, SETTLED_LISTED_MAX) + queries.waiting(view)
    )
    return Outbox(messages=messages)


HANDLERS: Handlers = {ListOutbox: list_outbox}
