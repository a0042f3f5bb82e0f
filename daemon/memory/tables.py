"""The memory projection. It keeps digests of keys and texts, to find them by, and no text."""

import sqlite3
from collections.abc import Sequence
from itertools import starmap

from msgspec.structs import astuple

from aura.daemon.ledger.projection import Projection
from aura.daemon.memory.rules import Memory, evolve
from aura.daemon.memory.wording import digest
from aura.schema.events import Event
from aura.schema.extraction import RuleRemoved
from aura.schema.ledger import BodiesErased
from aura.schema.memory import MemoryFlagged, MemoryProposed, MemoryReviewed, MemoryText

_COLUMNS = ", ".join(Memory.__struct_fields__)
IS_DATED = "coalesce(valid_from_ms, valid_to_ms) IS NOT NULL"
_MARKS = ", ".join("?" * len(Memory.__struct_fields__))


class Stored:
    """The memories in the projection."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def where(self, condition: str, *parameters: object, order: str = "seq") -> list[Memory]:
        sql = f"SELECT {_COLUMNS} FROM memories WHERE {condition} ORDER BY {order}"
        return list(starmap(Memory, self._db.execute(sql, parameters)))

    def count(self, condition: str, *parameters: object) -> int:
        sql = f"SELECT count(*) FROM memories WHERE {condition}"
        return int(self._db.execute(sql, parameters).fetchone()[0])

    def named(self, condition: str, *parameters: object) -> list[Memory]:
        """Select by the digests `key`, `branch` and `text`."""
        return self.where(f"id IN (SELECT id FROM memory_names WHERE {condition})", *parameters)

    def get(self, id: str) -> Memory | None:
        return next(iter(self.where("id = ?", id)), None)

    def current(self, subject: str) -> Memory | None:
        return next(iter(self.where("subject = ? AND +status = 'current'", subject)), None)

    def put(self, memory: Memory) -> None:
        self._db.execute(f"INSERT OR REPLACE INTO memories VALUES ({_MARKS})", astuple(memory))


def _apply(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    stored = Stored(db)
    for event in events:
        evolve(stored, event)
        if isinstance(text := event.body, MemoryText):
            digests = map(digest, (text.key, text.branch, text.text))
            db.execute("INSERT INTO memory_names VALUES (?, ?, ?, ?)", (event.id, *digests))
        elif isinstance(review := event.facts, MemoryReviewed):
            rows = [(id, event.seq) for id in (review.memory, review.wording) if id]
            db.executemany("INSERT INTO memory_reviews VALUES (?, ?)", rows)


def _erase(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    db.executemany("DELETE FROM memory_names WHERE id = ?", [(event.id,) for event in events])


TABLES = (
    Projection(
        name="memory",
        version="5",
        tables=("memories", "memory_names", "memory_reviews"),
        schema=(
            f"CREATE TABLE memories ({_COLUMNS}, PRIMARY KEY (id)) WITHOUT ROWID",
            "CREATE INDEX memories_by_subject ON memories (subject)",
            "CREATE INDEX memories_by_status ON memories (status, layer, signed_seq)",
            "CREATE INDEX memories_watching ON memories (status) WHERE watches_files",
            f"CREATE INDEX memories_dated ON memories (status) WHERE {IS_DATED}",
            "CREATE INDEX memories_removed ON memories (status) WHERE removal = 'asked'",
            "CREATE TABLE memory_names (id PRIMARY KEY, key, branch, text) WITHOUT ROWID",
            "CREATE INDEX memory_names_by_key ON memory_names (key, branch)",
            "CREATE INDEX memory_names_by_text ON memory_names (text)",
            "CREATE INDEX memory_names_by_branch ON memory_names (branch)",
            "CREATE TABLE memory_reviews (memory, seq, PRIMARY KEY (memory, seq)) WITHOUT ROWID",
        ),
        apply=_apply,
        erase=_erase,
        follows=(MemoryProposed, MemoryReviewed, MemoryFlagged, RuleRemoved, BodiesErased),
    ),
)
