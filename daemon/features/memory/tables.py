"""The memory projection. It keeps digests of keys and texts, to find them by, and no text."""

import json
import sqlite3
from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

from msgspec.structs import astuple

from aura.daemon.features.memory.lifecycle import Memory, evolve
from aura.daemon.features.memory.wording import digest
from aura.daemon.ledger.projection import Projection
from aura.schema.events import Event
from aura.schema.extraction import RuleRemoved
from aura.schema.ledger import BodiesErased
from aura.schema.memory import (
    MemoryChecked,
    MemoryFlagged,
    MemoryProposed,
    MemoryReviewed,
    MemoryText,
)

_COLUMNS = ", ".join(Memory.__struct_fields__)
IS_DATED = "coalesce(valid_from_ms, valid_to_ms) IS NOT NULL"
_MARKS = ", ".join("?" * len(Memory.__struct_fields__))
FOREVER_MS = 2**62


class BranchName(NamedTuple):
    """A name, and when one branch had it. Another branch may have it at other times."""

    name: str
    from_ms: int = 0
    until_ms: int = FOREVER_MS


def on_branch(names: Sequence[BranchName]) -> tuple[str, list[object]]:
    """Return the condition on `memory_names`, and its parameters, for one branch's memories."""
    condition = " OR ".join(["(branch = ? AND noted_ms BETWEEN ? AND ?)"] * len(names))
    return f"({condition})", [value for name, *span in names for value in (digest(name), *span)]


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

    def watching(self, ids: Sequence[str] | None) -> list[tuple[str, int, int | None, str | None]]:
        """Return id, seq, checked_seq and commit of the signed memories that depend on files."""
        sql = "SELECT id, seq, checked_seq, commit_id FROM memories WHERE watches_files AND "
        if ids is None:
            return self._db.execute(f"{sql}status = 'current'").fetchall()
        among = "+status = 'current' AND id IN (SELECT value FROM json_each(?))"
        return self._db.execute(sql + among, [json.dumps(ids)]).fetchall()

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
        if isinstance(text := event.body, MemoryText) and isinstance(event.facts, MemoryProposed):
            digests = map(digest, (text.key, text.branch, text.text))
            row = (event.id, *digests, event.facts.noted_ms or event.occurred_ms)
            db.execute("INSERT INTO memory_names VALUES (?, ?, ?, ?, ?)", row)
        elif isinstance(review := event.facts, MemoryReviewed):
            rows = [(id, event.seq) for id in (review.memory, review.wording) if id]
            db.executemany("INSERT INTO memory_reviews VALUES (?, ?)", rows)


def _erase(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    db.executemany("DELETE FROM memory_names WHERE id = ?", [(event.id,) for event in events])


TABLES = (
    Projection(
        name="memory",
        version="8",
        tables=("memories", "memory_names", "memory_reviews"),
        schema=(
            f"CREATE TABLE memories ({_COLUMNS}, PRIMARY KEY (id)) WITHOUT ROWID",
            "CREATE INDEX memories_by_subject ON memories (subject)",
            "CREATE INDEX memories_by_status ON memories (status, layer, signed_seq)",
            "CREATE INDEX memories_watching ON memories (status, seq, checked_seq, commit_id) "
            "WHERE watches_files",
            f"CREATE INDEX memories_dated ON memories (status) WHERE {IS_DATED}",
            "CREATE INDEX memories_pinned ON memories (status) WHERE pinned",
            "CREATE INDEX memories_removed ON memories (status) WHERE removal = 'asked'",
            "CREATE TABLE memory_names (id PRIMARY KEY, key, branch, text, noted_ms) WITHOUT ROWID",
            "CREATE INDEX memory_names_by_key ON memory_names (key, branch)",
            "CREATE INDEX memory_names_by_text ON memory_names (text)",
            "CREATE INDEX memory_names_by_branch ON memory_names (branch, noted_ms)",
            "CREATE TABLE memory_reviews (memory, seq, PRIMARY KEY (memory, seq)) WITHOUT ROWID",
        ),
        apply=_apply,
        erase=_erase,
        follows=(
            MemoryProposed,
            MemoryReviewed,
            MemoryFlagged,
            MemoryChecked,
            RuleRemoved,
            BodiesErased,
        ),
    ),
)
