"""Files keep no tables, but erasing an edit's event must take its raw bytes along."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from aura.daemon.features.files.journal import Journal
from aura.daemon.ledger.projection import Operational
from aura.schema.events import Event
from aura.schema.files import FilesEdited


def _erase(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for event in events:
        if isinstance(event.facts, FilesEdited) and event.facts.record.isalnum():
            _, _, database = db.execute("PRAGMA database_list").fetchone()
            Journal(Path(database)).discard(event.facts.record)


TABLES = (Operational(schema=(), erase=_erase),)
