"""Reading messages. Each list is oldest first."""

from collections.abc import Sequence

from aura.daemon.features.outbox.tables import WAITING
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.outbox import MESSAGES_WAITING_MAX, Message, MessageQueued, MessageText


def _select(
    view: View, where: str, parameters: Sequence[object] = (), limit: int = 2 * MESSAGES_WAITING_MAX
) -> list[Message]:
    sql = f"SELECT seq, conversation, state FROM outbox WHERE {where} ORDER BY seq DESC LIMIT ?"
    rows = view.db.execute(sql, (*parameters, limit)).fetchall()
    events = view.by_seq(seq for seq, *_ in rows)
    found = []
    for seq, conversation, state in reversed(rows):
        if (event := events.get(seq)) and isinstance(facts := event.facts, MessageQueued):
            body = event.body_as(MessageText)
            head = (event.id, conversation, facts.purpose, facts.about, facts.wakes)
            found.append(Message(*head, state, event.recorded_ms, body.text if body else None))
    return found


def find(view: View, id: str) -> Message | None:
    return next(iter(_select(view, "id = ?", [as_event_id(id)])), None)


def about(view: View, reference: str) -> list[Message]:
    return _select(view, "about = ?", [reference])


def waiting(view: View) -> list[Message]:
    return _select(view, WAITING)


def count_waiting(view: View, *, feedback: bool = False) -> int:
    """Count the person's messages, or else Aura's own feedback on markers."""
    sql = f"SELECT count(*) FROM outbox WHERE {WAITING} AND (purpose = 'marker') = ?"
    return int(view.db.execute(sql, [feedback]).fetchone()[0])


def waiting_for(view: View, conversation: str) -> list[Message]:
    return _select(
        view, f"{WAITING} AND (conversation = ? OR conversation IS NULL)", [conversation]
    )


def settled(view: View, limit: int) -> list[Message]:
    return _select(view, f"NOT {WAITING}", limit=limit)
