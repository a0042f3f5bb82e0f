"""The state of each message."""

import sqlite3
from collections.abc import Sequence

from aura.daemon.ledger.projection import Projection
from aura.schema.events import Event
from aura.schema.outbox import MessageCancelled, MessageConfirmed, MessageHandedOver, MessageQueued

WAITING = "state IN ('queued', 'handed_over')"

# For each event, the state that it leads to and the states that it may follow.
_STATES = {
    MessageHandedOver: ("'handed_over'", WAITING),
    MessageConfirmed: ("'confirmed'", "state != 'confirmed'"),
    MessageCancelled: ("CASE state WHEN 'queued' THEN 'cancelled' ELSE 'stopped' END", WAITING),
}


def _apply(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for event in events:
        facts = event.facts
        if isinstance(facts, MessageQueued):
            db.execute(
                "INSERT INTO outbox VALUES (?, ?, ?, ?, ?, 'queued')",
                (event.seq, event.id, event.conversation, facts.purpose, facts.about),
            )
        elif isinstance(facts, MessageHandedOver | MessageConfirmed | MessageCancelled):
            state, before = _STATES[type(facts)]
            db.execute(
                f"UPDATE outbox SET state = {state}, conversation = coalesce(?, conversation) "
                f"WHERE id = ? AND {before}",
                (event.conversation, facts.message),
            )


TABLES = (
    Projection(
        name="outbox",
        version="2",
        tables=("outbox",),
        schema=(
            """CREATE TABLE outbox (
                seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, conversation TEXT,
                purpose TEXT NOT NULL, about TEXT, state TEXT NOT NULL)""",
            "CREATE INDEX outbox_by_state ON outbox (state)",
            "CREATE INDEX outbox_by_about ON outbox (about)",
        ),
        apply=_apply,
        follows=(MessageQueued, *_STATES),
    ),
)
