"""Maps, their nodes, and what undo would put back."""

import sqlite3
from collections.abc import Sequence

from msgspec import json
from msgspec.structs import astuple

from aura.daemon.features.maps.tree import FRAME, Row, evolve
from aura.daemon.ledger.projection import Projection
from aura.schema.events import Event
from aura.schema.map_events import (
    AgentAsked,
    AskEnded,
    ChangeUndone,
    MapCreated,
    MapFacts,
    MapFiled,
    MapFramed,
    NodeAdded,
    NodeFacts,
    NoteSaved,
    ProjectWritten,
)
from aura.schema.maps import MAIN_PROJECT

ROW = ", ".join(Row.__struct_fields__)

_SCHEMA = (
    """CREATE TABLE maps (
        id TEXT PRIMARY KEY, conversation TEXT, project TEXT NOT NULL, archived INTEGER NOT NULL,
        changed INTEGER NOT NULL, changed_ms INTEGER NOT NULL) WITHOUT ROWID""",
    f"CREATE TABLE map_nodes (map TEXT, {ROW}, PRIMARY KEY (map, node)) WITHOUT ROWID",
    "CREATE TABLE map_notes (map TEXT, node TEXT, seq, PRIMARY KEY (map, node)) WITHOUT ROWID",
    # `other` is the row that undo would restore or, for a change that is undone, redo would.
    """CREATE TABLE map_changes (
        map TEXT, undone INTEGER, batch INTEGER, node TEXT, other BLOB NOT NULL,
        PRIMARY KEY (map, undone, batch, node)) WITHOUT ROWID""",
    # `served` is the sequence number of the first child that the agent added.
    """CREATE TABLE map_explorations (
        map TEXT, node TEXT, message TEXT NOT NULL, added INTEGER NOT NULL, served INTEGER,
        PRIMARY KEY (map, node)) WITHOUT ROWID""",
    "CREATE TABLE map_projects (id TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID",
)
_STORE = f"INSERT OR REPLACE INTO map_nodes VALUES (?{', ?' * len(Row.__struct_fields__)})"


def row_of(db: sqlite3.Connection, map: str, node: str) -> Row:
    sql = f"SELECT {ROW} FROM map_nodes WHERE map = ? AND node = ?"
    return Row(*db.execute(sql, (map, node)).fetchone() or (node, 0))


def other_rows(db: sqlite3.Connection, map: str, batch: int, undone: bool) -> list[Row]:
    sql = "SELECT other FROM map_changes WHERE map = ? AND undone = ? AND batch = ?"
    return [json.decode(other, type=Row) for (other,) in db.execute(sql, (map, undone, batch))]


def _change(db: sqlite3.Connection, event: Event, map: str, node: str) -> None:
    before = row_of(db, map, node)
    db.execute(_STORE, (map, *astuple(evolve(before, event.facts, event.seq, event.actor))))
    if event.actor == "host":  # An import cannot be undone, so it clears the undo history.
        db.execute("DELETE FROM map_changes WHERE map = ?", [map])
    elif not isinstance(event.facts, MapCreated):
        db.execute("DELETE FROM map_changes WHERE map = ? AND undone = 1", [map])
        change = (map, event.batch, node, json.encode(before))
        db.execute("INSERT OR IGNORE INTO map_changes VALUES (?, 0, ?, ?, ?)", change)


def _swap(db: sqlite3.Connection, facts: ChangeUndone) -> None:
    for other in other_rows(db, facts.map, facts.change, facts.redo):
        now = json.encode(row_of(db, facts.map, other.node))
        db.execute(_STORE, (facts.map, *astuple(other)))
        db.execute(
            """UPDATE map_changes SET undone = 1 - undone, other = ?
            WHERE map = ? AND undone = ? AND batch = ? AND node = ?""",
            (now, facts.map, facts.redo, facts.change, other.node),
        )


def _explore(db: sqlite3.Connection, event: Event) -> None:
    match facts := event.facts:
        case AgentAsked():
            db.execute("DELETE FROM map_explorations WHERE map = ? AND added", [facts.map])
            if facts.action == "explore":
                asked = (facts.map, facts.node, facts.message)
                db.execute("REPLACE INTO map_explorations VALUES (?, ?, ?, 0, NULL)", asked)
        case AskEnded():
            ended = (facts.map, facts.message)
            db.execute("DELETE FROM map_explorations WHERE map = ? AND message = ?", ended)
        case NodeAdded() if event.actor == "agent":
            db.execute(
                """UPDATE map_explorations SET added = added + 1, served = coalesce(served, ?)
                WHERE map = ? AND node = ?""",
                (event.seq, facts.map, facts.parent),
            )


def _apply_one(db: sqlite3.Connection, event: Event, facts: MapFacts) -> None:
    match facts:
        case NoteSaved(cleared=True):
            db.execute("DELETE FROM map_notes WHERE map = ? AND node = ?", (facts.map, facts.node))
        case NoteSaved():
            db.execute(
                "REPLACE INTO map_notes VALUES (?, ?, ?)", (facts.map, facts.node, event.seq)
            )
        case NodeFacts():
            _change(db, event, facts.map, facts.node)
        case MapCreated() | MapFramed():
            new = (facts.map, event.conversation, MAIN_PROJECT)
            db.execute("INSERT OR IGNORE INTO maps VALUES (?, ?, ?, 0, 0, 0)", new)
            _change(db, event, facts.map, FRAME)
        case MapFiled():
            filed = (facts.project, facts.archived, facts.map)
            db.execute("UPDATE maps SET project = ?, archived = ? WHERE id = ?", filed)
        case ChangeUndone():
            _swap(db, facts)
    _explore(db, event)


def _apply(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for event in events:
        if isinstance(facts := event.facts, ProjectWritten):
            db.execute("REPLACE INTO map_projects VALUES (?, ?)", (facts.project, event.seq))
        elif isinstance(facts, MapFacts):
            _apply_one(db, event, facts)
            if event.audience == "shared":
                db.execute(
                    """UPDATE maps SET changed = ?, changed_ms = ?,
                    conversation = coalesce(conversation, ?) WHERE id = ?""",
                    (event.seq, event.occurred_ms, event.conversation, facts.map),
                )


TABLES = (
    Projection(
        name="maps",
        version="1",
        tables=tuple(statement.split()[2] for statement in _SCHEMA),
        schema=_SCHEMA,
        apply=_apply,
        follows=(MapFacts, ProjectWritten),
    ),
)
