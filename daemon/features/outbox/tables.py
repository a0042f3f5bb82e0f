"""The state of each message."""

import sqlite3
from collections.abc import Sequence

from aura.daemon.ledger.projection import Projection
from aura.schema.events import Event
from aura.schema.outbox import MessageCancelled, MessageConfirmed, MessageHandedOver, MessageQueued

WAITING = "state IN ('queued', 'handed_over')"

_STATES = {
    MessageHandedOver: "handed_over",
    MessageConfirmed: "confirmed",
    MessageCancelled: "cancelled",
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
            db.execute(
                "UPDATE outbox SET state = ?, conversation = coalesce(?, conversation) "
                f"WHERE id = ? AND {WAITING}",
                (_STATES[type(facts)], event.conversation, facts.message),
            )


TABLES = (
    Projection(
        name="outbox",
        version="1",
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
