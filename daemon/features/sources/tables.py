"""Sources keep no tables, but erasing a passage must take the copy of its page along."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from aura.daemon.features.sources.copies import Copies
from aura.daemon.ledger.projection import Operational
from aura.schema.events import Event
from aura.schema.sources import PassageRetrieved


def _erase(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    if names := {each.facts.copy for each in events if isinstance(each.facts, PassageRetrieved)}:
        _, _, database = db.execute("PRAGMA database_list").fetchone()
        Copies(Path(database)).drop_named(names)


TABLES = (Operational(schema=(), erase=_erase),)
