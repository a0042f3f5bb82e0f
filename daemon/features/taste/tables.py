"""The taste projection: items, the events of each, and the agents' open requests."""

import sqlite3
from collections.abc import Sequence

from msgspec.structs import astuple

from aura.daemon.features.taste import lifecycle
from aura.daemon.features.taste.lifecycle import Item
from aura.daemon.ledger.projection import Projection
from aura.schema.events import Event
from aura.schema.ledger import BodiesErased
from aura.schema.taste import (
    CardProposed,
    RequestDismissed,
    TasteProposed,
    TasteRequested,
    TasteReviewed,
)

_COLUMNS = ", ".join(Item.__struct_fields__)
_MARKS = ", ".join("?" * len(Item.__struct_fields__))


def items(db: sqlite3.Connection, condition: str, *parameters: object) -> list[Item]:
    sql = f"SELECT {_COLUMNS} FROM tastes WHERE {condition} ORDER BY seq"
    return [Item(*row) for row in db.execute(sql, parameters)]


def item_of(db: sqlite3.Connection, event_id: str) -> Item | None:
    """Return the taste or card of which an event is a wording or a version."""
    found = items(db, "id = (SELECT item FROM taste_events WHERE id = ?)", event_id)
    return found[0] if found else None


def _put(db: sqlite3.Connection, item: Item) -> None:
    db.execute(f"INSERT OR REPLACE INTO tastes VALUES ({_MARKS})", astuple(item))


def _evolve(db: sqlite3.Connection, event: Event) -> None:
    link = "INSERT INTO taste_events VALUES (?, ?, ?)"
    match facts := event.facts:
        case TasteProposed() | CardProposed():
            db.execute(link, (event.id, event.seq, facts.item or event.id))
            if facts.item is None:
                kind: lifecycle.Kind = "card" if isinstance(facts, CardProposed) else "taste"
                _put(db, Item(event.id, event.seq, kind, event.id, event.id, event.occurred_ms))
        case TasteReviewed():
            db.execute(link, (event.id, event.seq, facts.item))
            # Every open request was about the version that this one supersedes.
            db.execute("DELETE FROM taste_requests WHERE item = ?", (facts.item,))
            for item in items(db, "id = ?", facts.item):
                _put(db, lifecycle.reviewed(item, event, facts))
        case TasteRequested():
            row = (event.id, event.seq, facts.item, facts.wording)
            db.execute("INSERT INTO taste_requests VALUES (?, ?, ?, ?)", row)
        case RequestDismissed():
            db.execute("DELETE FROM taste_requests WHERE id = ?", (facts.request,))
        case BodiesErased():
            for id in facts.events:
                _erased(db, id)


def _erased(db: sqlite3.Connection, id: str) -> None:
    db.execute("DELETE FROM taste_requests WHERE ? IN (id, wording)", (id,))
    if (item := item_of(db, id)) and id in (item.wording, item.prior_wording):
        _put(db, lifecycle.erased(item, id))
        if id == item.wording:
            db.execute("DELETE FROM taste_requests WHERE item = ?", (item.id,))


def _apply(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for event in events:
        _evolve(db, event)


TABLES = (
    Projection(
        name="taste",
        version="1",
        tables=("tastes", "taste_events", "taste_requests"),
        schema=(
            f"CREATE TABLE tastes ({_COLUMNS}, PRIMARY KEY (id)) WITHOUT ROWID",
            "CREATE TABLE taste_events (id PRIMARY KEY, seq, item) WITHOUT ROWID",
            "CREATE INDEX taste_events_by_item ON taste_events (item)",
            "CREATE TABLE taste_requests (id PRIMARY KEY, seq, item, wording) WITHOUT ROWID",
        ),
        apply=_apply,
        follows=(
            TasteProposed,
            CardProposed,
            TasteReviewed,
            TasteRequested,
            RequestDismissed,
            BodiesErased,
        ),
    ),
)
