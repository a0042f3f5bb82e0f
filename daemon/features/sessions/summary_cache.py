"""Caches the summaries that a model wrote. Each is erased along with its source."""

import sqlite3
from collections.abc import Sequence

from aura.daemon.features.sessions.summaries import Summary
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.projection import Operational
from aura.daemon.ledger.storage import insert_rows
from aura.daemon.ledger.view import View
from aura.schema.events import Event


def cached(view: View, key: str) -> Summary | None:
    row = view.db.execute("SELECT title, text FROM step_summaries WHERE key = ?", (key,)).fetchone()
    return Summary(*row) if row else None


def keep(batch: Batch, key: str, sources: Sequence[str], summary: Summary, size: int) -> bool:
    """Store a summary, unless one of its sources was erased while the model wrote."""
    if not all(event.body for event in batch.view.by_id(sources).values()):
        return False
    row = key, " ".join(sources), *summary
    batch.execute("INSERT OR REPLACE INTO step_summaries VALUES (?, ?, ?, ?)", row)
    batch.execute(
        "DELETE FROM step_summaries WHERE rowid <= (SELECT max(rowid) FROM step_summaries) - ?",
        (size,),
    )
    return True


def _erase(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    erased = {event.id for event in events}
    rows = db.execute("SELECT * FROM step_summaries ORDER BY rowid").fetchall()
    # Emptying the table zeroes all its pages, and with them any stray copy of an evicted row.
    db.execute("DELETE FROM step_summaries")
    insert_rows(db, "step_summaries", [row for row in rows if erased.isdisjoint(row[1].split())])


CACHE = Operational(
    schema=(
        """CREATE TABLE IF NOT EXISTS step_summaries (
            key TEXT PRIMARY KEY, sources TEXT NOT NULL, title TEXT NOT NULL, text TEXT NOT NULL
        )""",
    ),
    erase=_erase,
)
