"""Tells the person, at the end of a turn, about the proposals that it left."""

from functools import partial

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.pages import page_url
from aura.daemon.features.memory import queries as memory
from aura.daemon.features.sessions.queries import in_session
from aura.daemon.features.taste import queries as taste
from aura.daemon.ledger.view import View
from aura.schema.hosts import Handover
from aura.schema.memory import MemoryProposed
from aura.schema.reflection import HostStopped
from aura.schema.taste import CardProposed, TasteProposed

_PROPOSALS = [kind.event_type for kind in (MemoryProposed, TasteProposed, CardProposed)]


def _count_left(view: View, session: str, since_ms: int) -> int:
    family, named = in_session(session)
    where = f"{family} AND +e.type IN (?, ?, ?) AND e.recorded_ms > ?"
    ids = [event.id for event in view.select(where, [*named, *_PROPOSALS, since_ms])]
    statuses = {**memory.statuses(view, ids), **taste.statuses(view, ids)} if ids else {}
    return sum(status in ("pending", "candidate") for status in statuses.values())


async def stopped(call: Call, request: HostStopped) -> Handover:
    host = request.host if request.if_connected else None
    if not call.library.connections.serves(host, call.root):
        return Handover(connected=False)
    since_ms = call.library.presence.end_turn(request.session)
    count = partial(_count_left, session=request.session, since_ms=since_ms)
    if not (left := await call.read(count) + await call.read(count, "user")):
        return Handover()
    awaits = "1 new proposal awaits" if left == 1 else f"{left} new proposals await"
    link = page_url(call.library.origin, str(call.root), "inbox")
    return Handover(notice=f"Aura: {awaits} signing: {link}")


HANDLERS: Handlers = {HostStopped: stopped}
