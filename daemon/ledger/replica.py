"""Rebuilding a projection in steps, as a replica that takes the place of its live tables.

A replica's tables are in the ledger's own file, under other names. Each step commits its rows
together with its position, so the work goes on after a crash, and writes get in between steps.
Live tables serve until their replica has caught up. Those that another version of Aura made
cannot serve and are set aside at once. Such a projection is called "behind".
"""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from aura.daemon.ledger.projection import PART_PREFIX, Projection
from aura.daemon.ledger.view import View
from aura.schema.catalog import event_types
from aura.schema.errors import Refused
from aura.schema.events import Event, Facts

EVENTS_PER_STEP = 500
ROWS_DROPPED_PER_STEP = 2048
# A large replica with fewer events than this to go is nearly done, and worth waiting for.
FEW_EVENTS = 2000

_INCOMING, _OUTGOING = "incoming_", "outgoing_"
# Earlier versions drop every incoming table, so with this prefix they drop the positions too.
_POSITIONS = f"{_INCOMING}positions"
_TABLE = re.compile(r"(CREATE (?:VIRTUAL )?TABLE )(\w+)")
_INDEX = re.compile(r"(CREATE (?:UNIQUE )?INDEX \w+)(\s+ON )(\w+)")


class Rebuilding(Refused):
    """Something needed a projection that is behind."""

    def __init__(self, replica: "Replica") -> None:
        self.projection = replica.projection.name
        self.is_large = replica.is_large()
        self.is_nearly_done = not self.is_large or replica.events_left() < FEW_EVENTS
        super().__init__(
            "rebuilding",
            f"This needs the {self.projection} index, which Aura is rebuilding "
            f"({replica.percent()}% done). Nothing is lost. Try again shortly.",
        )


class _Redirected:
    """A connection on which the names of a projection's tables mean those of its replica."""

    def __init__(self, db: sqlite3.Connection, tables: Sequence[str]) -> None:
        self._db = db
        self._names = re.compile(rf"'[^']*'|\b({'|'.join(tables)})\b")

    def _redirect(self, sql: str) -> str:
        return self._names.sub(lambda found: _INCOMING + found[1] if found[1] else found[0], sql)

    def execute(self, sql: str, parameters: Any = ()) -> sqlite3.Cursor:
        return self._db.execute(self._redirect(sql), parameters)

    def executemany(self, sql: str, rows: Iterable[Any]) -> sqlite3.Cursor:
        return self._db.executemany(self._redirect(sql), rows)


def _is_virtual(db: sqlite3.Connection, table: str) -> bool:
    ((root_page,),) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
    return not root_page


class Replica:
    """A projection being rebuilt. Its state is in the database, so hold a transaction."""

    def __init__(self, db: sqlite3.Connection, projection: Projection) -> None:
        self.db, self.projection = db, projection
        self._view = View(db, personal=True)

    def _row(self) -> tuple[str | None, int] | None:
        if not self._view.has_table(_POSITIONS):
            return None
        sql = f"SELECT version, position FROM {_POSITIONS} WHERE name = ?"
        row: tuple[str | None, int] | None = self.db.execute(sql, [self.projection.name]).fetchone()
        return row

    def _save(self, version: str | None, position: int) -> None:
        self.db.execute(f"CREATE TABLE IF NOT EXISTS {_POSITIONS} (name UNIQUE, version, position)")
        row = (self.projection.name, version, position)
        self.db.execute(f"INSERT OR REPLACE INTO {_POSITIONS} VALUES (?, ?, ?)", row)

    def is_wanted(self) -> bool:
        return self._row() is not None

    def position(self) -> int:
        """Return the sequence number up to which events have been replayed."""
        version, position = self._row() or (None, 0)
        return position if version == self.projection.version else 0

    def percent(self) -> int:
        return min(99, 100 * self.position() // max(1, self._view.last_seq()))

    def restart(self) -> None:
        """Ask for a replica that starts from the first event."""
        self._save(None, 0)

    def retire_live_tables(self) -> None:
        self._set_aside((*self.projection.former_tables, *self.projection.tables))
        self.db.execute("INSERT OR REPLACE INTO projections VALUES (?, '')", [self.projection.name])

    def _set_aside(self, tables: Iterable[str]) -> None:
        """A long table is slow to drop, and any is slow to rename: SQLite rereads its schema."""
        for table in filter(self._view.has_table, tables):
            beyond = f"SELECT 1 FROM {table} LIMIT 1 OFFSET {ROWS_DROPPED_PER_STEP}"
            if _is_virtual(self.db, table) or self.db.execute(beyond).fetchall():
                self.db.execute(f"ALTER TABLE {table} RENAME TO {_OUTGOING}{os.urandom(6).hex()}")
            else:
                self.db.execute(f"DROP TABLE {table}")

    def note_erasure(self, events: Sequence[Event]) -> None:
        """Start again if the replica has already read one of these bodies."""
        seqs = [event.seq for event in self.projection.followed(events)]
        if seqs and min(seqs) <= self.position():
            self.restart()

    def tables_in_use(self) -> list[str]:
        if not self.position():
            return []
        own = [_INCOMING + table for table in self.projection.tables]
        return [*own, *self.projection.parts(self._redirected())]

    def _redirected(self) -> sqlite3.Connection:
        return cast(sqlite3.Connection, _Redirected(self.db, self.projection.tables))

    def _followed_types(self) -> dict[str, type[Facts]]:
        follows = self.projection.follows or Facts
        return {
            name: each for (name, _), each in event_types().items() if issubclass(each, follows)
        }

    def is_large(self) -> bool:
        """Return whether the projection follows evidence, which is nearly all of a ledger."""
        return any(each.is_evidence for each in self._followed_types().values())

    def events_left(self) -> int:
        """Return at most how many events are still to replay."""
        return self._view.last_seq() - self.position()

    def _next_seqs(self, position: int) -> list[int]:
        """Ask for each type apart, so that every query reads one short range of an index."""
        rest = f"seq > ? ORDER BY seq LIMIT {EVENTS_PER_STEP}"
        if self.projection.follows is None:
            rows = self.db.execute(f"SELECT seq FROM events WHERE {rest}", [position])
            return [seq for (seq,) in rows]
        sql = f"SELECT seq FROM events WHERE type = ? AND {rest}"
        found = (self.db.execute(sql, [name, position]) for name in self._followed_types())
        return sorted(seq for rows in found for (seq,) in rows)[:EVENTS_PER_STEP]

    def step(self) -> bool:
        """Replay some events, and after the last ones go live. Return whether there are more."""
        if not self.is_wanted():
            return False
        seqs = self._next_seqs(position := self.position())
        is_last = len(seqs) < EVENTS_PER_STEP
        # What takes a single step is built in place, which spares the renaming.
        prefix = "" if is_last and not position else _INCOMING
        if not position:
            self._create(prefix)
        if events := list(self._view.by_seq(seqs).values()):
            self.projection.apply(self._redirected() if prefix else self.db, events)
        if not is_last:
            self._save(self.projection.version, seqs[-1])
            return True
        if prefix:
            self._replace_live_tables()
        self.projection.mark_installed(self.db)
        self.db.execute(f"DELETE FROM {_POSITIONS} WHERE name = ?", [self.projection.name])
        return False

    def _create(self, prefix: str) -> None:
        self._set_aside(prefix + table for table in self.projection.tables)
        suffix = os.urandom(3).hex()  # An index keeps its name when its table is renamed.
        for statement in self.projection.schema:
            statement = _TABLE.sub(rf"\1{prefix}\2", statement)
            self.db.execute(_INDEX.sub(rf"\1_{suffix}\2{prefix}\3", statement))

    def _replace_live_tables(self) -> None:
        self._set_aside(self.projection.tables)
        for table in self.projection.tables:
            self.db.execute(f"ALTER TABLE {_INCOMING}{table} RENAME TO {table}")


def wanted_replicas(db: sqlite3.Connection, projections: Iterable[Projection]) -> list[Replica]:
    """Return the replicas to build. Small ones come first, so signed memory never waits long."""
    replicas = (Replica(db, projection) for projection in projections)
    return sorted(
        filter(Replica.is_wanted, replicas),
        key=lambda each: (each.is_large(), each.projection.follows is None),
    )


@contextmanager
def refusing_if_behind(db: sqlite3.Connection, projections: Iterable[Projection]) -> Iterator[None]:
    """Raise `Rebuilding` when a query names a table of a projection that is behind."""
    try:
        yield
    except sqlite3.OperationalError as error:
        missing = str(error).removeprefix("no such table: ")
        for projection in projections:
            if missing in projection.tables and not projection.is_installed(db):
                raise Rebuilding(Replica(db, projection)) from None
        raise


def leftovers(db: sqlite3.Connection, projections: Iterable[Projection]) -> list[str]:
    """Return the tables that were set aside, or that nothing is using, virtual ones first."""
    used = set[str]()
    for projection in projections:
        used.update(Replica(db, projection).tables_in_use())
        used.update(projection.parts(db) if projection.is_installed(db) else ())
    passing = f"""SELECT name, rootpage FROM sqlite_master WHERE type = 'table' AND name != ?
        AND (name GLOB '{_INCOMING}*' OR name GLOB '{_OUTGOING}*' OR name GLOB '{PART_PREFIX}*')
        ORDER BY rootpage"""
    found = db.execute(passing, [_POSITIONS]).fetchall()
    # A virtual table keeps its rows in tables named after it, which only SQLite may change.
    owners = tuple(f"{name}_" for name, rootpage in found if not rootpage)
    return [
        name for name, root in found if not (name in used or (root and name.startswith(owners)))
    ]


def drop_some_leftovers(db: sqlite3.Connection, projections: Iterable[Projection]) -> bool:
    """Take one step, and return whether there was one. Dropping rows zeroes them, which is slow."""
    if not (tables := leftovers(db, projections)):
        return False
    table = tables[0]
    if not _is_virtual(db, table):
        columns = db.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])
        key = ", ".join(f'"{name}"' for (name,) in columns) or "rowid"
        some = f"SELECT {key} FROM {table} LIMIT {ROWS_DROPPED_PER_STEP}"
        deleted = db.execute(f"DELETE FROM {table} WHERE ({key}) IN ({some})").rowcount
        if deleted == ROWS_DROPPED_PER_STEP:
            return True
    db.execute(f"DROP TABLE {table}")
    return True
