"""How far each log has been read. A row commits with the events that it accounts for."""

from typing import NamedTuple

from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.projection import Operational
from aura.daemon.ledger.view import View
from aura.schema.sessions import Host

TABLES = (
    Operational(
        schema=(
            """CREATE TABLE IF NOT EXISTS followed_logs (
                log TEXT PRIMARY KEY, offset INTEGER NOT NULL, fingerprint BLOB NOT NULL
            ) WITHOUT ROWID""",
            """CREATE TABLE IF NOT EXISTS last_captures (
                host TEXT PRIMARY KEY, captured_ms INTEGER NOT NULL
            ) WITHOUT ROWID""",
        )
    ),
)


class Position(NamedTuple):
    offset: int
    fingerprint: bytes  # Tells whether the file is still the one that was read.


def position_of(view: View, log: str) -> Position | None:
    sql = "SELECT offset, fingerprint FROM followed_logs WHERE log = ?"
    row = view.db.execute(sql, [log]).fetchone()
    return Position(*row) if row else None


def advance(batch: Batch, host: Host, log: str, position: Position) -> None:
    batch.execute("INSERT OR REPLACE INTO followed_logs VALUES (?, ?, ?)", (log, *position))
    note_capture(batch, host)


def note_capture(batch: Batch, host: str | None) -> None:
    if host and batch.events:
        batch.execute("INSERT OR REPLACE INTO last_captures VALUES (?, ?)", (host, batch.now_ms))


def last_captures(view: View) -> dict[Host, int]:
    return dict(view.db.execute("SELECT host, captured_ms FROM last_captures"))
