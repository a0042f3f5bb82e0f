"""The sync projection, and how far each machine's ref has been read."""

import sqlite3
from collections.abc import Sequence

from msgspec import json

from aura.daemon.features.sync.rules import machine_of
from aura.daemon.ledger.projection import Operational, Projection
from aura.schema.events import Event
from aura.schema.ledger import BodiesErased
from aura.schema.sync import (
    DisputeChanged,
    ForgettingRecorded,
    SharingChanged,
    TrustChanged,
    VersionRecorded,
)

# A record's number is its place among those of its machine, which decides its page.
_ADD_RECORD = """
    INSERT OR IGNORE INTO sync_records
    SELECT ?1, ?2, ?3, coalesce(max(number) + 1, 0), ?4, ?5, ?6, 0, 0
    FROM sync_records WHERE machine = ?3"""


def _evolve(db: sqlite3.Connection, event: Event) -> None:
    match facts := event.facts:
        case VersionRecorded():
            named = (facts.topic, facts.wording, facts.signature or event.id)
            db.execute(_ADD_RECORD, (facts.id, event.seq, machine_of(facts.id), *named))
        case ForgettingRecorded():
            machine = machine_of(facts.id)
            db.execute(_ADD_RECORD, (facts.id, event.seq, machine, None, None, None))
            rows = [(id, "words", machine, facts.travels) for id in facts.words]
            rows += [(id, "reasons", machine, facts.travels) for id in facts.reasons]
            db.executemany("INSERT OR REPLACE INTO sync_forgotten VALUES (?, ?, ?, ?)", rows)
        case TrustChanged():
            row = (facts.machine, event.seq, facts.trusted)
            db.execute("INSERT OR REPLACE INTO sync_trust VALUES (?, ?, ?)", row)
        case SharingChanged():
            row = (facts.stem, event.seq, facts.local)
            db.execute("INSERT OR REPLACE INTO sync_local VALUES (?, ?, ?)", row)
        case DisputeChanged():
            db.execute("DELETE FROM sync_disputes WHERE topic = ?", [facts.topic])
            if facts.versions:
                db.execute("INSERT INTO sync_disputes VALUES (?, ?)", (facts.topic, event.seq))
        case BodiesErased():
            ids, among = [json.encode(facts.events).decode()], "(SELECT value FROM json_each(?))"
            db.execute(f"UPDATE sync_records SET lost_words = 1 WHERE wording IN {among}", ids)
            db.execute(f"UPDATE sync_records SET lost_reasons = 1 WHERE signature IN {among}", ids)


def _apply(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for event in events:
        _evolve(db, event)


TABLES = (
    Projection(
        name="sync",
        version="1",
        tables=("sync_records", "sync_forgotten", "sync_trust", "sync_local", "sync_disputes"),
        schema=(
            "CREATE TABLE sync_records (id PRIMARY KEY, seq, machine, number, topic, wording, "
            "signature, lost_words, lost_reasons) WITHOUT ROWID",
            "CREATE INDEX sync_records_by_machine ON sync_records (machine, number)",
            "CREATE INDEX sync_records_by_topic ON sync_records (topic)",
            "CREATE INDEX sync_records_by_wording ON sync_records (wording)",
            "CREATE INDEX sync_records_by_signature ON sync_records (signature)",
            "CREATE INDEX sync_records_lost ON sync_records (seq) WHERE lost_words OR lost_reasons",
            "CREATE TABLE sync_forgotten (id, part, machine, travels, "
            "PRIMARY KEY (id, part, machine)) WITHOUT ROWID",
            "CREATE TABLE sync_trust (machine PRIMARY KEY, seq, trusted) WITHOUT ROWID",
            "CREATE TABLE sync_local (stem PRIMARY KEY, seq, local) WITHOUT ROWID",
            "CREATE TABLE sync_disputes (topic PRIMARY KEY, seq) WITHOUT ROWID",
        ),
        apply=_apply,
        follows=(
            VersionRecorded,
            ForgettingRecorded,
            TrustChanged,
            SharingChanged,
            DisputeChanged,
            BodiesErased,
        ),
    ),
    # These are in the ledger's file so that a restored backup goes back with them.
    Operational(
        schema=(
            "CREATE TABLE IF NOT EXISTS sync_read (machine PRIMARY KEY, position)",
            "CREATE TABLE IF NOT EXISTS sync_cursor (one PRIMARY KEY, seq)",
            "CREATE TABLE IF NOT EXISTS sync_due (topic PRIMARY KEY)",
        )
    ),
)
