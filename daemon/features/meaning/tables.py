"""The cache of vectors. It lies in the ledger's file, so that one commit erases text and vector."""

import sqlite3
from collections.abc import Sequence

from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.projection import Operational
from aura.daemon.ledger.view import View
from aura.schema.events import Event

ROWS_AFTER = "SELECT rowid, seq, vectors FROM meaning_vectors WHERE rowid > ? ORDER BY rowid"

_SAID = """e.type || '' = 'session.entry' AND json_extract(e.facts, '$.kind') IN ('prompt', 'reply')
    AND NOT coalesce(json_extract(e.facts, '$.echo'), 0)"""
# Each queue is embedded in ledger order. Memory has its own, so that it never waits for history.
QUEUES = {
    "memory": "e.type IN ('memory.proposed', 'taste.proposed')",
    "notes": "e.type = 'note.recorded'",
    "said": _SAID,
}


def _waiting(view: View, model: str, queue: str) -> tuple[str, list[int]]:
    sql = "SELECT seq FROM meaning_positions WHERE model = ? AND queue = ?"
    (position,) = view.db.execute(sql, (model, queue)).fetchone() or (0,)
    return f"e.seq > ? AND e.audience = 'shared' AND {QUEUES[queue]}", [position]


def waiting(view: View, model: str, queue: str, limit: int) -> list[Event]:
    return view.select(*_waiting(view, model, queue), limit=limit)


def count_waiting(view: View, model: str) -> int:
    return sum(
        view.db.execute(f"SELECT count(*) FROM events e WHERE {where}", values).fetchone()[0]
        for where, values in (_waiting(view, model, queue) for queue in QUEUES)
    )


def last_row(view: View, model: str) -> int:
    """Return 0 if the ledger has no vector of this model."""
    sql = """SELECT max(rowid) FROM meaning_vectors
        WHERE EXISTS (SELECT 1 FROM meaning_positions WHERE model = ?)"""
    return view.db.execute(sql, [model]).fetchone()[0] or 0


def clear(batch: Batch) -> None:
    batch.execute("DELETE FROM meaning_vectors", ())
    batch.execute("DELETE FROM meaning_positions", ())


def keep(batch: Batch, model: str, queue: str, vectors: dict[int, bytes]) -> None:
    """Store the next vectors of a queue, but none whose text was erased in the meantime."""
    if not batch.view.db.execute(
        "SELECT 1 FROM meaning_positions WHERE model = ?", [model]
    ).fetchone():
        clear(batch)
    for seq, event in batch.view.by_seq(vectors).items():
        if event.body and vectors[seq]:
            batch.execute(
                "INSERT OR IGNORE INTO meaning_vectors VALUES (?, ?)", (seq, vectors[seq])
            )
    position = queue, model, max(vectors)
    batch.execute("INSERT OR REPLACE INTO meaning_positions VALUES (?, ?, ?)", position)


def _erase(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    # Rows are only appended, and overwritten at the same size. SQLite therefore never moves one,
    # which could leave a copy in a page's unused space.
    sql = "UPDATE meaning_vectors SET vectors = ? WHERE seq = ?"
    for event in events:
        found = db.execute("SELECT length(vectors) FROM meaning_vectors WHERE seq = ?", [event.seq])
        for (size,) in found.fetchall():
            db.execute(sql, (bytes(size), event.seq))


TABLES = (
    Operational(
        schema=(
            "CREATE TABLE IF NOT EXISTS meaning_vectors (seq INTEGER UNIQUE, vectors BLOB)",
            """CREATE TABLE IF NOT EXISTS meaning_positions (
                queue TEXT PRIMARY KEY, model TEXT NOT NULL, seq INTEGER NOT NULL
            ) WITHOUT ROWID""",
        ),
        erase=_erase,
    ),
)
