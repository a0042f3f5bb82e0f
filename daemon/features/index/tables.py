"""The search index. It keeps which events hold a word, and neither positions nor text."""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby

from aura.daemon.features.index import neighbours, parts, words
from aura.daemon.ledger.projection import Projection
from aura.schema.events import Event
from aura.schema.sessions import EntryCaptured

SPAN_BITS = 8  # Times are summarised for each 256 events, to turn a period into ranges of them.

_SCHEMA = (
    parts.SCHEMA,
    neighbours.SCHEMA,
    "CREATE TABLE search_spans (span INTEGER PRIMARY KEY, first_ms INTEGER, last_ms INTEGER)",
    "CREATE TABLE search_superseded (id TEXT PRIMARY KEY) WITHOUT ROWID",
)
_WIDEN_SPAN = """INSERT INTO search_spans VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET
    first_ms = min(first_ms, excluded.first_ms), last_ms = max(last_ms, excluded.last_ms)"""


def _apply(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for span, members in groupby(events, lambda event: event.seq >> SPAN_BITS):
        times = [event.occurred_ms for event in members]
        db.execute(_WIDEN_SPAN, (span, min(times), max(times)))
    for event in events:
        if isinstance(event.facts, EntryCaptured) and (older := event.facts.supersedes):
            db.execute("INSERT OR IGNORE INTO search_superseded VALUES (?)", (older,))
    parts.add(db, events)
    neighbours.add(db, events)


def _contents(db: sqlite3.Connection) -> Iterator[object]:
    yield from parts.contents(db)
    yield from db.execute("SELECT * FROM search_remarks ORDER BY conversation, seq")
    yield from db.execute("SELECT * FROM search_spans ORDER BY span")
    yield from db.execute("SELECT * FROM search_superseded ORDER BY id")


TABLES = (
    Projection(
        name="search",
        version=f"7, words {words.VERSION}",
        tables=("search_words", "search_remarks", "search_spans", "search_superseded"),
        former_tables=("search_postings",),
        schema=_SCHEMA,
        apply=_apply,
        erase=parts.remove,
        contents=_contents,
        parts=parts.in_use,
        scrub=parts.scrub,
    ),
)
