"""Each todo's state, and where the latest state of each other marker is."""

import sqlite3
from collections.abc import Sequence

from msgspec import json

from aura.daemon.features.todos.rules import Item, evolve
from aura.daemon.ledger.projection import Projection
from aura.schema.events import Event
from aura.schema.todos import MarkerApplied, TodoChange

_SCHEMA = (
    """CREATE TABLE todos (
        conversation BLOB, number INTEGER, changed_ms INTEGER NOT NULL, seq INTEGER NOT NULL,
        item TEXT NOT NULL, PRIMARY KEY (conversation, number)
    ) WITHOUT ROWID""",
    "CREATE INDEX todos_by_time ON todos (changed_ms, seq)",
    """CREATE TABLE marker_states (
        conversation BLOB, marker TEXT, seq INTEGER NOT NULL, PRIMARY KEY (conversation, marker)
    ) WITHOUT ROWID""",
)


def _apply(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for event in events:
        conversation, facts = bytes.fromhex(event.conversation or ""), event.facts
        if isinstance(facts, TodoChange):
            key = conversation, facts.number
            row = db.execute("SELECT item FROM todos WHERE (conversation, number) = (?, ?)", key)
            item = next((json.decode(stored, type=Item) for (stored,) in row), Item())
            evolve(item, facts, event.seq)
            values = (*key, event.occurred_ms, event.seq, json.encode(item).decode())
            db.execute("INSERT OR REPLACE INTO todos VALUES (?, ?, ?, ?, ?)", values)
        elif isinstance(facts, MarkerApplied):
            latest = conversation, facts.marker, event.seq
            db.execute("INSERT OR REPLACE INTO marker_states VALUES (?, ?, ?)", latest)


TABLES = (
    Projection(
        name="todos",
        version="2",
        tables=("todos", "marker_states"),
        schema=_SCHEMA,
        apply=_apply,
        follows=(TodoChange, MarkerApplied),
    ),
)
